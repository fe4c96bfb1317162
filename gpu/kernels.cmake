# The GPU kernels, for the op library and for gpu/check.
include("${CMAKE_CURRENT_LIST_DIR}/../build_support/toolchain.cmake")

# Needs TFSO_WITH_CUDA. The runtime is linked statically, and must come before TensorFlow, which
# exports stubs of the same names.
function(tfso_add_cuda_kernels target)
  find_library(cudart libcudart_static.a REQUIRED
    HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} "${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/lib")
  add_library(${target} OBJECT ${TFSO_SOURCES_gpu})
  target_compile_options(${target} PRIVATE ${TFSO_FLAGS_gpu})
  tfso_json_list(libraries "${TFSO_SETTINGS}" cuda libraries)
  target_link_libraries(${target} INTERFACE "${cudart}" ${libraries})
endfunction()

file(GLOB TFSO_SOURCES_emulator CONFIGURE_DEPENDS "${TFSO_ROOT}/gpu/kernel_emulator/*.cc")

# The same sources as host code. Link them with TFSO_SOURCES_emulator, which has its own sort in
# place of CUB's, and with a definition of gpu/kernel_emulator/stream.h.
function(tfso_add_emulated_kernels target)
  set(sources "")
  list(REMOVE_ITEM TFSO_SOURCES_gpu "${TFSO_ROOT}/gpu/sort.cu")
  foreach(source ${TFSO_SOURCES_gpu})
    # A wrapper, because CMake gives a file one language for all targets.
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${TFSO_ROOT}/gpu" OUTPUT_VARIABLE name)
    set(wrapper "${CMAKE_CURRENT_BINARY_DIR}/emulated/${name}.cc")
    tfso_write_includes("${wrapper}" "${source}")
    list(APPEND sources "${wrapper}")
  endforeach()
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${sources})
  target_compile_definitions(${target} PUBLIC TFSO_EMULATED)
  target_compile_options(${target} PRIVATE -fno-strict-aliasing)
endfunction()
