# Decides whether to build the GPU kernels, and for which GPUs. It sets TFSO_WITH_CUDA and, when
# that is true, TFSO_ARCHITECTURES. Include it before adding any target.
include("${CMAKE_CURRENT_LIST_DIR}/toolchain.cmake")

set(TFSO_CUDA AUTO CACHE STRING
  "Build the GPU kernels: ON, OFF, AUTO for when nvcc is found, or NATIVE for this machine's GPUs")
set(TFSO_CUDA_ARCHITECTURES "" CACHE STRING "Compute capabilities, in place of settings.json's")

# Keeps, for each of this machine's GPUs, the newest of TFSO_ARCHITECTURES that it can run. Its own
# compute capability would not do: the installed nvcc may be older than the GPU.
function(tfso_keep_native_architectures)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE printed RESULT_VARIABLE failed ERROR_QUIET)
  set(gpus "")
  if(NOT failed)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" gpus "${printed}")
    string(REPLACE "." "" gpus "${gpus}")
  endif()
  set(kept "")
  foreach(gpu ${gpus})
    set(newest "")
    foreach(architecture ${TFSO_ARCHITECTURES})
      if(architecture LESS_EQUAL gpu)
        set(newest ${architecture})
      endif()
    endforeach()
    list(APPEND kept ${newest})
  endforeach()
  list(REMOVE_DUPLICATES kept)
  list(SORT kept COMPARE NATURAL)
  set(TFSO_ARCHITECTURES "${kept}" PARENT_SCOPE)
endfunction()

set(TFSO_WITH_CUDA OFF)
if(NOT TFSO_CUDA)
  message(STATUS "tf_sparse_ops: no GPU kernels, since TFSO_CUDA is ${TFSO_CUDA}.")
  return()
endif()

# Sets TFSO_ARCHITECTURES from a list in settings.json, unless the user gave one. If that leaves
# nothing to build, it returns from this file.
macro(tfso_choose_architectures default_list)
  string(REPLACE "," ";" TFSO_ARCHITECTURES "${TFSO_CUDA_ARCHITECTURES}")
  if(NOT TFSO_ARCHITECTURES)
    tfso_json_list(TFSO_ARCHITECTURES "${TFSO_SETTINGS}" cuda ${default_list})
  endif()
  if(TFSO_CUDA STREQUAL "NATIVE")
    tfso_keep_native_architectures()
  endif()
  if(NOT TFSO_ARCHITECTURES)
    message(STATUS "tf_sparse_ops: no GPU kernels, since this machine has no GPU to run them. "
      "TFSO_CUDA=ON builds them anyway.")
    return()
  endif()
endmacro()

# The longer list comes first, so that a machine with no GPU is spared the search for nvcc.
tfso_choose_architectures(architectures_of_nvcc_12)

set(CMAKE_CUDA_ARCHITECTURES 80)  # For CMake's trial of the compiler. Every nvcc has this one.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
if(NOT CMAKE_CUDA_COMPILER)
  unset(CMAKE_CUDA_COMPILER CACHE)  # nvcc may have been installed since the last search.
endif()
if(TFSO_CUDA MATCHES "^(AUTO|NATIVE)$")
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA)
  endif()
  if(NOT CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    message(STATUS "tf_sparse_ops: no GPU kernels, since nvcc 12 or later was not found.")
    return()
  endif()
else()
  enable_language(CUDA)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
    message(FATAL_ERROR "TFSO_CUDA=ON needs nvcc 12 or later, but it is ${CMAKE_CUDA_COMPILER_VERSION}.")
  endif()
endif()

if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  tfso_choose_architectures(architectures)
endif()
# The last also keeps its PTX, which a driver can compile for newer GPUs.
list(JOIN TFSO_ARCHITECTURES "-real;" CMAKE_CUDA_ARCHITECTURES)

set(TFSO_WITH_CUDA ON)
message(STATUS "tf_sparse_ops: GPU kernels from CUDA ${CMAKE_CUDA_COMPILER_VERSION}, for "
  "architectures ${TFSO_ARCHITECTURES}. TFSO_CUDA=OFF leaves them out.")
