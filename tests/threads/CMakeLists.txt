set(sources c11-threads.c containers.c handovers.c locks.c options.c references.c)
add_library(ps_annotations OBJECT ${sources})
target_link_libraries(ps_annotations PRIVATE PkgConfig::GLIB)
target_compile_options(ps_annotations PRIVATE -fno-sanitize=thread)

# Faults that must be reported, or the annotations hide too much.
add_executable(faults faults.c)
target_link_libraries(faults PRIVATE ps_storage)
set_target_properties(faults PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Other builds only let the compiler and the linter see these.
if(NOT PROMSEL_SANITIZE STREQUAL thread)
  return()
endif()

# Every program gets them through the lowest layer, with a --wrap for each WRAP().
target_link_libraries(ps_storage INTERFACE $<TARGET_OBJECTS:ps_annotations>)
add_dependencies(ps_storage ps_annotations)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(source ${sources})
  file(STRINGS ${source} wraps REGEX "^WRAP")
  list(TRANSFORM wraps REPLACE "^[^,]*, ([a-z_0-9]+),.*" "LINKER:--wrap=\\1")
  target_link_options(ps_storage INTERFACE ${wraps})
endforeach()

foreach(fault counter table free order)
  add_test(NAME reports-${fault} COMMAND faults ${fault})
  set_tests_properties(reports-${fault} PROPERTIES PASS_REGULAR_EXPRESSION "SUMMARY: ThreadSanitizer")
endforeach()
