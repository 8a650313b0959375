pkg_check_modules(ROCKSDB REQUIRED IMPORTED_TARGET rocksdb)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
promsel_layer(storage ${sources})
target_link_libraries(ps_storage PRIVATE PkgConfig::ROCKSDB)
