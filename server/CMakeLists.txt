pkg_check_modules(SERVER_DEPS REQUIRED IMPORTED_TARGET libedit libsoup-3.0 openssl>=3 rdkafka yajl libzstd zlib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS */*.c)
list(FILTER sources EXCLUDE REGEX "/server/main\\.c$")
promsel_layer(server ${sources})
target_link_libraries(ps_server PUBLIC ps_compute ps_thrift PkgConfig::SERVER_DEPS)

# Builds the files that match the given patterns into the program. They are at "/NAME/FILE" in the
# GResource of ps_NAME_get_resource(), which "embedded/NAME.h" declares.
find_program(COMPILE_RESOURCES glib-compile-resources REQUIRED)
function(promsel_embed name)
  file(GLOB paths CONFIGURE_DEPENDS ${ARGN})
  set(entries ${paths})
  list(TRANSFORM entries REPLACE "^.*/server/([^/]*)/([^/]*)$" "<file alias=\"\\2\">\\1/\\2</file>")
  list(JOIN entries "" entries)
  set(stem ${PROJECT_BINARY_DIR}/include/server/embedded/${name})
  file(CONFIGURE OUTPUT ${stem}.xml
    CONTENT "<gresources><gresource prefix=\"/${name}\">${entries}</gresource></gresources>")
  set(compile ${COMPILE_RESOURCES} ${stem}.xml --sourcedir ${CMAKE_CURRENT_SOURCE_DIR}
    --c-name ps_${name} --generate)
  add_custom_command(OUTPUT ${stem}.c COMMAND ${compile} --target ${stem}.c
    DEPENDS ${stem}.xml ${paths} VERBATIM)
  add_custom_command(OUTPUT ${stem}.h COMMAND ${compile} --target ${stem}.h VERBATIM)
  target_sources(ps_server PRIVATE ${stem}.c ${stem}.h)
endfunction()

promsel_embed(page page/*.html page/*.css page/*.js page/*.svg)
promsel_embed(openapi http/openapi.json)

add_executable(promsel main.c)
target_link_libraries(promsel PRIVATE ps_server)
target_link_options(promsel PRIVATE LINKER:-z,relro,-z,now)
