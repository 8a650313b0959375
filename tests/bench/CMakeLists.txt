set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(generate generate.c)
target_link_libraries(generate PRIVATE PkgConfig::GLIB m)
