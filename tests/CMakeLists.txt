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

add_subdirectory(bench)
