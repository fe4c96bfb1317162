# The fake GPU, and an op library whose GPU kernels are emulated on it. __init__.py has more.
set(folder "${CMAKE_BINARY_DIR}/fake_gpu")

file(GLOB plugin_sources CONFIGURE_DEPENDS plugin/*.cc)
tfso_add_tensorflow_unit(fake_gpu_unit ${plugin_sources})
target_precompile_headers(fake_gpu_unit REUSE_FROM op_kernel_headers)
target_compile_options(fake_gpu_unit PRIVATE -O1)
add_library(fake_gpu SHARED)
target_link_libraries(fake_gpu PRIVATE fake_gpu_unit tensorflow)
set_target_properties(fake_gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}")

# kernel_watch.h explains the sanitizer.
tfso_add_emulated_kernels(watched_kernels)
target_compile_options(watched_kernels PRIVATE -O2 -fsanitize=kernel-address
  --param=asan-instrumentation-with-call-threshold=0 --param=asan-stack=0 --param=asan-globals=0)

file(GLOB op_sources CONFIGURE_DEPENDS library/ops/*.cc)
tfso_add_tensorflow_unit(fake_gpu_op_kernels ${TFSO_SOURCES_tensorflow} ${op_sources})
target_precompile_headers(fake_gpu_op_kernels REUSE_FROM op_kernel_headers)
target_compile_definitions(fake_gpu_op_kernels PRIVATE
  TFSO_FAKE_GPU TFSO_CUDA="fake_gpu" TFSO_CUDA_ARCHITECTURES="80")
target_compile_options(fake_gpu_op_kernels PRIVATE -O1)

# The watched kernels come first, so that the linker keeps their copies of inline functions.
file(GLOB library_sources CONFIGURE_DEPENDS library/*.cc)
add_library(tf_sparse_ops_fake_gpu MODULE
  $<TARGET_OBJECTS:watched_kernels> ${library_sources} ${TFSO_SOURCES_emulator})
target_link_libraries(tf_sparse_ops_fake_gpu PRIVATE
  fake_gpu_op_kernels cpu_and_gpu_ops xla_kernels kernels fake_gpu tensorflow)
set_target_properties(tf_sparse_ops_fake_gpu PROPERTIES
  OUTPUT_NAME tf_sparse_ops LIBRARY_OUTPUT_DIRECTORY "${folder}/tf_sparse_ops")
file(WRITE "${folder}/tf_sparse_ops/tensorflow_version.txt" "${TFSO_TENSORFLOW_VERSION}")

# A library with no GPU kernels, whatever the main one has, to see how it behaves beside a GPU.
add_library(tf_sparse_ops_cpu_only MODULE)
target_link_libraries(tf_sparse_ops_cpu_only PRIVATE cpu_only_op_kernels cpu_ops kernels tensorflow)
set(folder "${CMAKE_BINARY_DIR}/cpu_only/tf_sparse_ops")
set_target_properties(tf_sparse_ops_cpu_only PROPERTIES
  OUTPUT_NAME tf_sparse_ops LIBRARY_OUTPUT_DIRECTORY "${folder}")
file(WRITE "${folder}/tensorflow_version.txt" "${TFSO_TENSORFLOW_VERSION}")
add_dependencies(tf_sparse_ops_fake_gpu tf_sparse_ops_cpu_only)
