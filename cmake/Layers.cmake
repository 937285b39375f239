# nodegauge_layer(NAME [USES layer...] [LINKS library...] [EXCLUDE regex])
#
# Makes lib/NAME the object library nodegauge_NAME. Its headers are included as "NAME/file.hpp"
# through a folder that holds a link to that layer alone, so including a header of a layer that is
# not among USES (or theirs) fails to compile.
function(nodegauge_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCLUDE "USES;LINKS")
  set(folder "${PROJECT_SOURCE_DIR}/lib/${name}")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*.cpp")
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCLUDE}")
  endif()
  list(TRANSFORM sources PREPEND "${folder}/")

  set(view "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${folder}" "${view}/${name}" SYMBOLIC)

  list(TRANSFORM arg_USES PREPEND nodegauge_)
  add_library(nodegauge_${name} OBJECT ${sources})
  target_include_directories(nodegauge_${name} PUBLIC "${view}" "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(nodegauge_${name} PUBLIC ${arg_USES} fmt::fmt PRIVATE ${arg_LINKS})
  set_property(GLOBAL APPEND PROPERTY NODEGAUGE_LAYERS nodegauge_${name})
  set_property(GLOBAL APPEND PROPERTY NODEGAUGE_LAYER_VIEWS "${view}")
endfunction()
