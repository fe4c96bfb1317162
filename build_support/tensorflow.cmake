# The installed TensorFlow: the target `tensorflow` to link, TFSO_TENSORFLOW_VERSION, and
# tfso_add_tensorflow_unit for sources that include its headers.
include("${CMAKE_CURRENT_LIST_DIR}/toolchain.cmake")
find_package(Python REQUIRED COMPONENTS Interpreter)

# Importing TensorFlow takes seconds, so the script keeps its answer in the build folder.
execute_process(
  COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_LIST_DIR}/installed_tensorflow.py"
    "${CMAKE_BINARY_DIR}/tensorflow.json"
  OUTPUT_VARIABLE tensorflow
  ERROR_VARIABLE tf_log
  RESULT_VARIABLE tf_failed)
if(tf_failed)
  message(FATAL_ERROR "The build needs to import TensorFlow, and could not:\n${tf_log}")
endif()
string(JSON TFSO_TENSORFLOW_VERSION GET "${tensorflow}" version)
string(JSON tf_include GET "${tensorflow}" include)
string(JSON tf_lib GET "${tensorflow}" lib)
foreach(key include_folders defines libraries)
  tfso_json_list(tf_${key} "${tensorflow}" ${key})
endforeach()

# Through a link, the headers have the same path wherever TensorFlow is installed, which ccache needs.
set(tf_include_link "${CMAKE_BINARY_DIR}/tensorflow-${TFSO_TENSORFLOW_VERSION}")
file(CREATE_LINK "${tf_include}" "${tf_include_link}" SYMBOLIC)
list(TRANSFORM tf_include_folders PREPEND "${tf_include_link}/")
list(TRANSFORM tf_libraries PREPEND "${tf_lib}/")

add_library(tensorflow INTERFACE)
target_link_libraries(tensorflow INTERFACE ${tf_libraries})

add_library(tensorflow_headers INTERFACE)
target_include_directories(tensorflow_headers SYSTEM INTERFACE ${tf_include_folders})
target_compile_definitions(tensorflow_headers INTERFACE ${tf_defines})

# Even with a precompiled header, each unit spends seconds on TensorFlow's templates.
function(tfso_add_tensorflow_unit target)
  tfso_add_unit(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE tensorflow_headers)
endfunction()

# The headers that every OpKernel needs take longer to compile than all our OpKernels together.
# This unit is empty, and only there to precompile them for others to REUSE_FROM.
tfso_add_tensorflow_unit(op_kernel_headers)
target_precompile_headers(op_kernel_headers PRIVATE
  <tensorflow/core/framework/common_shape_fns.h>
  <tensorflow/core/framework/op.h>
  <tensorflow/core/framework/op_kernel.h>)
