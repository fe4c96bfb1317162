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
tfso_add_tensorflow_unit(op_kernels ${TFSO_SOURCES_tensorflow})
target_precompile_headers(op_kernels REUSE_FROM op_kernel_headers)
add_library(kernels OBJECT ${TFSO_SOURCES_kernels})
tfso_add_unit(cpu_ops ${TFSO_SOURCES_ops})
tfso_add_unit(cpu_and_gpu_ops ${TFSO_SOURCES_ops})
target_compile_definitions(cpu_and_gpu_ops PRIVATE TFSO_CUDA)

add_library(tf_sparse_ops MODULE)
if(TFSO_WITH_CUDA)
  tfso_add_cuda_kernels(gpu_kernels)
  list(JOIN TFSO_ARCHITECTURES "," architectures)
  target_compile_definitions(op_kernels PRIVATE
    TFSO_CUDA="${CMAKE_CUDA_COMPILER_VERSION}" TFSO_CUDA_ARCHITECTURES="${architectures}")
  target_link_libraries(tf_sparse_ops PRIVATE cpu_and_gpu_ops gpu_kernels)
else()
  target_link_libraries(tf_sparse_ops PRIVATE cpu_ops)
endif()
target_link_libraries(tf_sparse_ops PRIVATE xla_kernels op_kernels kernels tensorflow)

add_library(tf_sparse_ops_onnxruntime MODULE ${TFSO_SOURCES_onnxruntime})
target_link_libraries(tf_sparse_ops_onnxruntime PRIVATE cpu_ops kernels pthread)
target_link_options(tf_sparse_ops_onnxruntime PRIVATE ${TFSO_FLAGS_onnxruntime_link})

file(WRITE "${CMAKE_BINARY_DIR}/tensorflow_version.txt" "${TFSO_TENSORFLOW_VERSION}")
install(TARGETS tf_sparse_ops tf_sparse_ops_onnxruntime DESTINATION tf_sparse_ops)
install(FILES "${CMAKE_BINARY_DIR}/tensorflow_version.txt" DESTINATION tf_sparse_ops)

# For tests: TensorFlow's registrations without a GPU, whatever the main library has.
tfso_add_tensorflow_unit(cpu_only_op_kernels ${TFSO_SOURCES_tensorflow})
target_precompile_headers(cpu_only_op_kernels REUSE_FROM op_kernel_headers)
target_compile_options(cpu_only_op_kernels PRIVATE -Og)

# For a benchmark: the library with its parallel loops replayed on simulated cores.
add_library(tf_sparse_ops_simulated MODULE EXCLUDE_FROM_ALL benchmarks/simulated_cores.cc
  "$<FILTER:$<TARGET_OBJECTS:kernels>,EXCLUDE,cc/cpu/device[.]>")
target_link_libraries(tf_sparse_ops_simulated PRIVATE cpu_only_op_kernels cpu_ops tensorflow)
set(folder "${CMAKE_BINARY_DIR}/simulated/tf_sparse_ops")
set_target_properties(tf_sparse_ops_simulated PROPERTIES
  OUTPUT_NAME tf_sparse_ops LIBRARY_OUTPUT_DIRECTORY "${folder}")
file(WRITE "${folder}/tensorflow_version.txt" "${TFSO_TENSORFLOW_VERSION}")

# For tests: both libraries, with all code that sees no TensorFlow under sanitizers.
add_library(sanitizers INTERFACE)
target_compile_options(sanitizers INTERFACE
  -Og -g1 -fsanitize=${TFSO_SANITIZERS} -fno-sanitize-recover=all)
target_link_options(sanitizers INTERFACE -fsanitize=${TFSO_SANITIZERS})
tfso_add_unit(sanitized ${TFSO_SOURCES_ops})
target_sources(sanitized PRIVATE ${TFSO_SOURCES_kernels})
target_link_libraries(sanitized PUBLIC sanitizers)
add_library(tf_sparse_ops_sanitized MODULE EXCLUDE_FROM_ALL)
target_link_libraries(tf_sparse_ops_sanitized PRIVATE cpu_only_op_kernels sanitized tensorflow)
add_library(tf_sparse_ops_onnxruntime_sanitized MODULE EXCLUDE_FROM_ALL ${TFSO_SOURCES_onnxruntime})
target_link_libraries(tf_sparse_ops_onnxruntime_sanitized PRIVATE sanitized)
add_dependencies(tf_sparse_ops_sanitized tf_sparse_ops_onnxruntime_sanitized)

add_subdirectory(tests/gpu/fake_gpu EXCLUDE_FROM_ALL)
