# Each tests/unit/test-*.c is a program; the other sources there are fixtures that they share.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test-*.c)
file(GLOB fixtures CONFIGURE_DEPENDS unit/*.c)
list(FILTER fixtures EXCLUDE REGEX "/test-[^/]*\\.c$")

add_library(ps_fixtures STATIC ${fixtures})
target_link_libraries(ps_fixtures PUBLIC ps_server)

foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ps_fixtures)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

target_compile_definitions(test-format PRIVATE UNIT_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/unit")
find_library(CSV_LIBRARY csv REQUIRED)
target_link_libraries(test-load-csv PRIVATE ${CSV_LIBRARY})
target_link_options(test-damage PRIVATE LINKER:--wrap=ps_database_get)
target_compile_definitions(test-kafka PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# The AVX-512 kernels, for processors without it. It is built as a test of its own, so that an
# intrinsic which SIMDe lacks (add it to emulated/avx512.c) never stops the product's build.
find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
if(SIMDE_INCLUDE_DIR)
  set(name test-kernels-emulated)
  add_executable(${name} EXCLUDE_FROM_ALL unit/test-kernels.c unit/emulated/avx512.c)
  target_compile_definitions(${name} PRIVATE EMULATED_AVX512)
  # SIMDe wraps signed lanes, and passes vectors wider than the processor's.
  target_compile_options(${name} PRIVATE -O1 -fwrapv -Wno-psabi)
  target_link_libraries(${name} PRIVATE ps_compute)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME build-${name} COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(build-${name} PROPERTIES FIXTURES_SETUP emulated RUN_SERIAL TRUE)
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED emulated)
endif()

add_subdirectory(bench)
add_subdirectory(fuzz)
add_subdirectory(threads)
