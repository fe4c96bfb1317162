cmake_minimum_required(VERSION 3.24)
project(tf_sparse_ops LANGUAGES CXX)

set(TFSO_SANITIZERS "address,undefined" CACHE STRING "For the sanitized library that tests use")

include(build_support/toolchain.cmake)
include(build_support/cuda.cmake)
include(build_support/tensorflow.cmake)
include(gpu/kernels.cmake)

# This comes first because it takes longest. Nearly all of that is XLA's own headers, so the
# precompiled ones do not help it.
tfso_add_tensorflow_unit(xla_kernels ${TFSO_SOURCES_xla})
target_compile_options(xla_kernels PRIVATE ${TFSO_FLAGS_xla})
tfso_add_tensorflow_unit(op_kernels ${TFSO_SOURCES_ops})
target_precompile_headers(op_kernels REUSE_FROM op_kernel_headers)
add_library(kernels OBJECT ${TFSO_SOURCES_kernels})

if(TFSO_WITH_CUDA)
  tfso_add_cuda_kernels(gpu_kernels)
  list(JOIN TFSO_ARCHITECTURES "," architectures)
  target_compile_definitions(op_kernels PRIVATE
    TFSO_CUDA="${CMAKE_CUDA_COMPILER_VERSION}" TFSO_CUDA_ARCHITECTURES="${architectures}")
  set(gpu gpu_kernels)
endif()

add_library(tf_sparse_ops MODULE)
target_link_libraries(tf_sparse_ops PRIVATE xla_kernels op_kernels kernels ${gpu} tensorflow)

file(WRITE "${CMAKE_BINARY_DIR}/tensorflow_version.txt" "${TFSO_TENSORFLOW_VERSION}")
install(TARGETS tf_sparse_ops DESTINATION tf_sparse_ops)
install(FILES "${CMAKE_BINARY_DIR}/tensorflow_version.txt" DESTINATION tf_sparse_ops)

# For tests: the same library, with the CPU's kernels under sanitizers.
add_library(sanitized_kernels OBJECT EXCLUDE_FROM_ALL ${TFSO_SOURCES_kernels})
target_compile_options(sanitized_kernels PRIVATE
  -Og -g1 -fsanitize=${TFSO_SANITIZERS} -fno-sanitize-recover=all)
add_library(tf_sparse_ops_sanitized MODULE EXCLUDE_FROM_ALL)
target_link_options(tf_sparse_ops_sanitized PRIVATE -fsanitize=${TFSO_SANITIZERS})
target_link_libraries(tf_sparse_ops_sanitized PRIVATE op_kernels sanitized_kernels ${gpu} tensorflow)

add_subdirectory(tests/gpu/fake_gpu EXCLUDE_FROM_ALL)
