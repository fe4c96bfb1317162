# Reads settings.json and the output of installed_tensorflow.py.
include_guard()
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH TFSO_ROOT)
file(READ "${CMAKE_CURRENT_LIST_DIR}/settings.json" TFSO_SETTINGS)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/settings.json")

# The arguments after `json` are the keys that lead to an array.
function(tfso_json_list result json)
  string(JSON length LENGTH "${json}" ${ARGN})
  math(EXPR last "${length} - 1")
  set(items)
  foreach(index RANGE ${last})
    string(JSON item GET "${json}" ${ARGN} ${index})
    list(APPEND items "${item}")
  endforeach()
  set(${result} "${items}" PARENT_SCOPE)
endfunction()

foreach(group kernels ops onnxruntime tensorflow xla gpu)
  tfso_json_list(patterns "${TFSO_SETTINGS}" sources ${group})
  list(TRANSFORM patterns PREPEND "${TFSO_ROOT}/")
  file(GLOB TFSO_SOURCES_${group} CONFIGURE_DEPENDS ${patterns})
endforeach()
# XLA's kernels lie among TensorFlow's folders, but are compiled apart.
list(REMOVE_ITEM TFSO_SOURCES_tensorflow ${TFSO_SOURCES_xla})

foreach(group all host xla gpu onnxruntime_link)
  tfso_json_list(TFSO_FLAGS_${group} "${TFSO_SETTINGS}" flags ${group})
endforeach()
