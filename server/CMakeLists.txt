pkg_check_modules(SERVER_DEPS REQUIRED IMPORTED_TARGET libsoup-3.0 yajl libzstd zlib)
find_library(CSV_LIBRARY csv REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS */*.c)
list(FILTER sources EXCLUDE REGEX "/server/main\\.c$")
promsel_layer(server ${sources})
target_link_libraries(ps_server PUBLIC ps_compute ps_thrift PkgConfig::SERVER_DEPS ${CSV_LIBRARY})

add_executable(promsel main.c)
target_link_libraries(promsel PRIVATE ps_server)
install(TARGETS promsel)
