# Flags, the compiler cache and the linker. The op library and gpu/check share them, so that ccache
# can give either the objects that the other compiled.
include_guard()
include("${CMAKE_CURRENT_LIST_DIR}/json.cmake")

option(TFSO_WERROR "Treat compiler warnings as errors" OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${TFSO_WERROR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
include_directories("${TFSO_ROOT}")
add_compile_options(${TFSO_FLAGS_all} "$<$<COMPILE_LANGUAGE:CXX>:${TFSO_FLAGS_host}>")

# With a base folder, ccache sees relative paths. Any copy of the sources then shares its objects,
# provided that the build folder lies directly in the root. The sloppiness is what ccache requires
# for precompiled headers.
find_program(TFSO_CCACHE ccache)
if(TFSO_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env "CCACHE_BASEDIR=${TFSO_ROOT}" CCACHE_SLOPPINESS=pch_defines,time_macros "${TFSO_CCACHE}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

# GNU's default linker takes eight times as long as gold to read TensorFlow's symbols.
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=gold TFSO_HAS_GOLD)
if(TFSO_HAS_GOLD AND NOT CMAKE_MODULE_LINKER_FLAGS MATCHES "-fuse-ld")
  add_link_options(-fuse-ld=gold)
endif()

# Writes a C++ file that only includes the sources after `output`. It names them from the root,
# because an absolute path would tie the cached object to one copy of the sources.
function(tfso_write_includes output)
  set(lines "")
  foreach(source ${ARGN})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${TFSO_ROOT}")
    string(APPEND lines "#include \"${source}\"\n")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" CONTENT "${lines}")
endfunction()

# Compiles the sources after `target` as one translation unit, which reads their headers once.
function(tfso_add_unit target)
  tfso_write_includes("${CMAKE_BINARY_DIR}/${target}.cc" ${ARGN})
  add_library(${target} OBJECT EXCLUDE_FROM_ALL "${CMAKE_BINARY_DIR}/${target}.cc")
endfunction()
