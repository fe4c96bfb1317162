# The GPU kernels, for the op library and for gpu/check.
include("${CMAKE_CURRENT_LIST_DIR}/../build_support/json.cmake")

# Needs the CUDA language. The runtime is linked statically, and must come before TensorFlow,
# which exports stubs of the same names.
function(tfso_add_cuda_kernels target)
  find_library(cudart libcudart_static.a REQUIRED
    HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} "${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/lib")
  add_library(${target} OBJECT ${TFSO_SOURCES_gpu})
  set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY None)
  target_compile_options(${target} PRIVATE ${TFSO_FLAGS_all} ${TFSO_FLAGS_gpu})
  tfso_json_list(libraries "${TFSO_SETTINGS}" cuda libraries)
  target_link_libraries(${target} INTERFACE "${cudart}" ${libraries})
endfunction()

# The same sources as host code.
function(tfso_add_emulated_kernels target)
  file(GLOB emulator_sources CONFIGURE_DEPENDS "${TFSO_ROOT}/gpu/emulator/*.cc")
  set(sources ${emulator_sources})
  foreach(source ${TFSO_SOURCES_gpu})
    cmake_path(GET source STEM name)
    if(NOT name STREQUAL "sort")
      # A wrapper, because a file has one language for all targets.
      file(CONFIGURE OUTPUT emulated/${name}.cc CONTENT "#include \"${source}\"\n")
      list(APPEND sources "${CMAKE_CURRENT_BINARY_DIR}/emulated/${name}.cc")
    endif()
  endforeach()
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${sources})
  target_compile_definitions(${target} PUBLIC TFSO_EMULATED)
  target_compile_options(${target} PRIVATE -fno-strict-aliasing)
endfunction()
