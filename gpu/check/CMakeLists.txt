# The GPU kernels as a Python module, without TensorFlow.
cmake_minimum_required(VERSION 3.24)
project(gpu_check LANGUAGES CXX)

option(EMULATED "Run on the host, under AddressSanitizer" OFF)

include(../kernels.cmake)
if(EMULATED)
  add_compile_options(-O1 -fsanitize=address)
  add_link_options(-fsanitize=address)
  tfso_add_emulated_kernels(gpu_kernels)
  target_sources(gpu_kernels PRIVATE ${TFSO_SOURCES_emulator} host_stream.cc)
else()
  include(../../build_support/cuda.cmake)
  if(NOT TFSO_WITH_CUDA)
    message(FATAL_ERROR "There are no GPU kernels to check, for the reason above.")
  endif()
  tfso_add_cuda_kernels(gpu_kernels)
  target_include_directories(gpu_kernels SYSTEM INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS "${TFSO_ROOT}/cc/core/*.cc")
add_library(core OBJECT ${core_sources})

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import pybind11; print(pybind11.get_include(), end='')"
  OUTPUT_VARIABLE pybind11_include COMMAND_ERROR_IS_FATAL ANY)
Python_add_library(tfso_gpu MODULE module.cc)
target_include_directories(tfso_gpu SYSTEM PRIVATE "${pybind11_include}")
target_compile_options(tfso_gpu PRIVATE -O0)
target_link_libraries(tfso_gpu PRIVATE core gpu_kernels)
