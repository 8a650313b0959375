cmake_minimum_required(VERSION 3.20)
project(promsel VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
# -O3, because decoding and most kernels are plain loops that rely on the vectorizer.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O3 -g")

set(PROMSEL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(PROMSEL_SANITIZE)
  add_compile_options(-fsanitize=${PROMSEL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PROMSEL_SANITIZE})
  # Unlike GCC's, clang's check objects to NULL + 0, which is where a loop over an empty array ends.
  add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow>)
endif()

add_compile_options(-Wall -Wextra -Werror)
add_compile_definitions(_GNU_SOURCE PS_VERSION="${PROJECT_VERSION}")

find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.74 gio-2.0 gio-unix-2.0)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# Makes the current folder a library that exports "LAYER/..." headers and no others, so that
# including a header from a higher layer fails the build.
function(promsel_layer layer)
  add_library(ps_${layer} STATIC ${ARGN})
  set(include_root ${PROJECT_BINARY_DIR}/include/${layer})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${layer} SYMBOLIC)
  target_include_directories(ps_${layer} PUBLIC ${include_root})
  target_link_libraries(ps_${layer} PUBLIC PkgConfig::GLIB PkgConfig::XXHASH m)
endfunction()

add_subdirectory(storage)
add_subdirectory(compute)
add_subdirectory(thrift)
add_subdirectory(server)
add_subdirectory(packaging)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
