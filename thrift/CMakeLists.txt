pkg_check_modules(THRIFT REQUIRED IMPORTED_TARGET thrift_c_glib)
find_program(THRIFT_COMPILER thrift REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Only the structs are compiled, each method's arguments and result among them. The generated
# client and processor would add nothing but leaks on their error paths.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(types ${generated}/ps_idl_promsel_types)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${types}.h ${types}_patched.c
  COMMAND ${THRIFT_COMPILER} --gen c_glib -out ${generated} promsel.thrift
  COMMAND Python3::Interpreter patch_generated.py ${types}.c ${types}_patched.c
          finalize=93 register=93 binary=5 number=6
  DEPENDS promsel.thrift patch_generated.py
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  VERBATIM)
set_source_files_properties(${types}_patched.c PROPERTIES
  COMPILE_OPTIONS -Wno-cast-function-type
  COMPILE_DEFINITIONS G_DISABLE_CAST_CHECKS)

file(GLOB sources CONFIGURE_DEPENDS runtime/*.c)
promsel_layer(thrift ${sources} ${types}_patched.c)
target_include_directories(ps_thrift SYSTEM PUBLIC ${generated})
target_link_libraries(ps_thrift PUBLIC ps_storage PkgConfig::THRIFT)
