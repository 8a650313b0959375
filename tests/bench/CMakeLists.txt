set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(generate generate.c)
target_link_libraries(generate PRIVATE PkgConfig::GLIB m)

add_executable(client client.c)
target_link_libraries(client PRIVATE ps_server)

add_executable(read-column read-column.c)
target_link_libraries(read-column PRIVATE PkgConfig::GLIB)
target_compile_options(read-column PRIVATE -O3 -march=native -funroll-loops)

add_executable(replay replay.c)
target_link_libraries(replay PRIVATE PkgConfig::GLIB)

add_executable(clicks clicks.c)
target_link_libraries(clicks PRIVATE PkgConfig::GLIB)

add_executable(upserts upserts.c)
target_link_libraries(upserts PRIVATE ps_server)
