pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
promsel_layer(compute ${sources})
target_link_libraries(ps_compute PUBLIC ps_storage PRIVATE PkgConfig::PCRE2)
