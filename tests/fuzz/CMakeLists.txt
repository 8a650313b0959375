set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB targets CONFIGURE_DEPENDS fuzz*.c)
add_library(ps_fuzz OBJECT ${targets} member.c site.c tap.c thrift-notation.c)
target_include_directories(ps_fuzz PUBLIC ..)
target_compile_definitions(ps_fuzz PUBLIC TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(ps_fuzz PUBLIC ps_fixtures ${CSV_LIBRARY})
# Calls to each of these from another file go to __wrap_NAME instead.
foreach(name
    ps_cluster_call ps_cluster_is_confirmed ps_cluster_refresh ps_cluster_run ps_database_get
    ps_dispatch ps_errand_run_here ps_invocation_open ps_link_exchange ps_link_open ps_monitor_note
    ps_port_close ps_port_open ps_remote_new ps_trip_start soup_message_get_status
    soup_session_send_and_read)
  target_link_options(ps_fuzz PUBLIC LINKER:--wrap=${name})
endforeach()

add_executable(test-fuzz-replay replay.c)
target_link_libraries(test-fuzz-replay PRIVATE ps_fuzz)
add_test(NAME test-fuzz-replay COMMAND test-fuzz-replay)

if(PROMSEL_SANITIZE MATCHES fuzzer-no-link)
  add_executable(fuzzer libfuzzer.c)
  target_link_libraries(fuzzer PRIVATE ps_fuzz)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  # Only so that the compiler and the linter see it.
  add_library(fuzzer OBJECT libfuzzer.c)
  target_link_libraries(fuzzer PRIVATE ps_fuzz)
endif()
