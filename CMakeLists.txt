cmake_minimum_required(VERSION 3.24)
project(tf_sparse_ops LANGUAGES CXX)

option(TFSO_WERROR "Treat compiler warnings as errors" OFF)

set(TFSO_CUDA AUTO CACHE STRING "Build the GPU kernels: ON, OFF, or AUTO for when nvcc is found")
set(TFSO_CUDA_ARCHITECTURES "" CACHE STRING "Compute capabilities, in place of settings.json's")
set(TFSO_SANITIZERS "address,undefined" CACHE STRING "For the sanitized library that tests use")

include(build_support/json.cmake)
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" "${TFSO_ROOT}/build_support/installed_tensorflow.py"
  OUTPUT_VARIABLE tensorflow
  ERROR_VARIABLE tf_log
  RESULT_VARIABLE tf_failed)
if(tf_failed)
  message(FATAL_ERROR "The build needs to import TensorFlow, and could not:\n${tf_log}")
endif()
foreach(key version include lib)
  string(JSON tf_${key} GET "${tensorflow}" ${key})
endforeach()
foreach(key include_folders defines libraries)
  tfso_json_list(tf_${key} "${tensorflow}" ${key})
endforeach()
list(TRANSFORM tf_include_folders PREPEND "${tf_include}/")
list(TRANSFORM tf_libraries PREPEND "${tf_lib}/")

set(CMAKE_COMPILE_WARNING_AS_ERROR ${TFSO_WERROR})
include_directories(.)
add_compile_options(${TFSO_FLAGS_all} "$<$<COMPILE_LANGUAGE:CXX>:${TFSO_FLAGS_host}>")

add_library(tensorflow_headers INTERFACE)
target_include_directories(tensorflow_headers SYSTEM INTERFACE ${tf_include_folders})
target_compile_definitions(tensorflow_headers INTERFACE ${tf_defines})
add_library(tensorflow INTERFACE)
target_link_libraries(tensorflow INTERFACE tensorflow_headers ${tf_libraries})

add_library(xla_kernels OBJECT ${TFSO_SOURCES_xla})
add_library(op_kernels OBJECT ${TFSO_SOURCES_ops})
add_library(kernels OBJECT ${TFSO_SOURCES_kernels})
set_target_properties(xla_kernels op_kernels PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(op_kernels PRIVATE tensorflow_headers)
target_link_libraries(xla_kernels PRIVATE tensorflow_headers)
target_compile_options(xla_kernels PRIVATE ${TFSO_FLAGS_xla})

add_library(tf_sparse_ops MODULE)
target_link_libraries(tf_sparse_ops PRIVATE xla_kernels op_kernels kernels)

include(gpu/kernels.cmake)
if(TFSO_CUDA)
  string(REPLACE "," ";" architectures "${TFSO_CUDA_ARCHITECTURES}")
  if(NOT architectures)
    tfso_json_list(architectures "${TFSO_SETTINGS}" cuda architectures)
  endif()
  # The last also keeps its PTX, which a driver can compile for newer GPUs.
  list(JOIN architectures "-real;" CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER OR NOT TFSO_CUDA STREQUAL "AUTO")
    enable_language(CUDA)
  endif()
endif()
if(TFSO_CUDA AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  message(STATUS "tf_sparse_ops: CPU and GPU kernels, with CUDA ${CMAKE_CUDA_COMPILER_VERSION} "
    "for architectures ${architectures}. TFSO_CUDA=OFF leaves the GPU out.")
  tfso_add_cuda_kernels(gpu_kernels)
  list(JOIN architectures "," listed)
  target_compile_definitions(op_kernels PRIVATE
    TFSO_CUDA="${CMAKE_CUDA_COMPILER_VERSION}" TFSO_CUDA_ARCHITECTURES="${listed}")
  # It was added before the architectures were known.
  set_target_properties(tf_sparse_ops PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
  set(gpu gpu_kernels)
elseif(TFSO_CUDA AND NOT TFSO_CUDA STREQUAL "AUTO")
  message(FATAL_ERROR "TFSO_CUDA=ON needs nvcc 12 or later, but it is ${CMAKE_CUDA_COMPILER_VERSION}.")
else()
  message(STATUS "tf_sparse_ops: CPU kernels only. GPU kernels need nvcc 12 or later, and TFSO_CUDA not OFF.")
endif()
target_link_libraries(tf_sparse_ops PRIVATE ${gpu} tensorflow)

# For tests: the same library, with the CPU's kernels under sanitizers.
add_library(sanitized_kernels OBJECT EXCLUDE_FROM_ALL ${TFSO_SOURCES_kernels})
target_compile_options(sanitized_kernels PRIVATE
  -Og -g1 -fsanitize=${TFSO_SANITIZERS} -fno-sanitize-recover=all)
add_library(tf_sparse_ops_sanitized MODULE EXCLUDE_FROM_ALL)
target_link_options(tf_sparse_ops_sanitized PRIVATE -fsanitize=${TFSO_SANITIZERS})
target_link_libraries(tf_sparse_ops_sanitized PRIVATE op_kernels sanitized_kernels ${gpu} tensorflow)

# For tests: the GPU's OpKernels over the emulator.
tfso_add_emulated_kernels(emulated_kernels)
add_library(tf_sparse_ops_emulated MODULE EXCLUDE_FROM_ALL ${TFSO_SOURCES_ops})
set_target_properties(tf_sparse_ops_emulated PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(tf_sparse_ops_emulated PRIVATE -O1)
target_link_libraries(tf_sparse_ops_emulated PRIVATE emulated_kernels kernels tensorflow)

file(WRITE "${CMAKE_BINARY_DIR}/tensorflow_version.txt" "${tf_version}")
install(TARGETS tf_sparse_ops DESTINATION tf_sparse_ops)
install(FILES "${CMAKE_BINARY_DIR}/tensorflow_version.txt" DESTINATION tf_sparse_ops)
