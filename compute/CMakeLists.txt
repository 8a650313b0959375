pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

set(proto_dir ${CMAKE_CURRENT_SOURCE_DIR}/cells/filters)
set(generated_dir ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(generated ${generated_dir}/ps-filters.pb-c.c ${generated_dir}/ps-filters.pb-c.h)
file(MAKE_DIRECTORY ${generated_dir})
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${PROTOC_C} --proto_path=${proto_dir} --c_out=${generated_dir} ps-filters.proto
  DEPENDS ${proto_dir}/ps-filters.proto)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(avx2 -mavx2 -mbmi -mbmi2 -mpopcnt)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512vl -mavx512dq)
  set_source_files_properties(kernels/ps-kernels-avx2.c PROPERTIES COMPILE_OPTIONS "${avx2}")
  set_source_files_properties(kernels/ps-kernels-avx512.c PROPERTIES COMPILE_OPTIONS "${avx512}")
else()
  list(FILTER sources EXCLUDE REGEX "/ps-kernels-avx[0-9]+\\.c$")
endif()
promsel_layer(compute ${sources} ${generated})
target_include_directories(ps_compute SYSTEM PRIVATE ${generated_dir})
target_link_libraries(ps_compute PUBLIC ps_storage
  PRIVATE PkgConfig::PCRE2 PkgConfig::PROTOBUF_C PkgConfig::YAJL)
