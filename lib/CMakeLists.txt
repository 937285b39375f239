# The layers, lowest first. docs/architecture.md says what each is for.

nodegauge_layer(schema)
nodegauge_layer(base USES schema LINKS CLI11::CLI11 nlohmann_json::nlohmann_json simdjson::simdjson
                                       Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(base/command_line.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_OPTIONS ${NODEGAUGE_GLUE_OPTIONS})
set_source_files_properties(base/version.cpp PROPERTIES
                            COMPILE_DEFINITIONS NODEGAUGE_VERSION="${PROJECT_VERSION}")

nodegauge_layer(node GLUE USES base LINKS PkgConfig::hwloc)

if(NODEGAUGE_HAVE_CUDA)
  nodegauge_layer(gpu USES base LINKS nodegauge_cuda_headers EXCLUDE absent)
  set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin")
  nodegauge_fatbin("${fatbin}" "${CMAKE_CURRENT_SOURCE_DIR}/gpu/nvidia/kernels.cu"
                   gpu/kernel_args.hpp base/pattern_word.hpp)
  set_source_files_properties(gpu/nvidia/context.cpp PROPERTIES OBJECT_DEPENDS "${fatbin}"
                              COMPILE_DEFINITIONS NODEGAUGE_FATBIN="${fatbin}")
else()
  nodegauge_layer(gpu USES base EXCLUDE nvidia/)
endif()

if(NODEGAUGE_VERBS_INCLUDE_DIR)
  nodegauge_layer(rdma USES base EXCLUDE absent)
  target_include_directories(nodegauge_rdma SYSTEM PRIVATE ${NODEGAUGE_VERBS_INCLUDE_DIR})
else()
  message(STATUS "nodegauge: infiniband/verbs.h was not found, so RDMA cases will be skipped")
  nodegauge_layer(rdma USES base EXCLUDE verbs)
endif()

nodegauge_layer(measure USES node gpu rdma LINKS PkgConfig::liburing)
nodegauge_layer(suites GLUE USES measure)
nodegauge_layer(results USES base LINKS simdjson::simdjson)
nodegauge_layer(importers USES results LINKS LibXml2::LibXml2)
nodegauge_layer(analysis USES importers)
# The table of parts is compiled in, so that a program needs no file beside it.
set(parts "${PROJECT_SOURCE_DIR}/data/parts.json")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${parts}")
file(READ "${parts}" rows)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/layers/analysis/parts.inc" CONTENT "R\"json(@rows@)json\"\n" @ONLY)
nodegauge_layer(history USES analysis)
nodegauge_layer(report USES analysis history results)
nodegauge_layer(harness GLUE USES suites results LINKS benchmark::benchmark)
nodegauge_layer(run GLUE USES suites results analysis)
nodegauge_layer(selftest GLUE USES run)
nodegauge_layer(watch USES node gpu results report)
nodegauge_layer(fleet GLUE USES measure results analysis report)

get_property(layers GLOBAL PROPERTY NODEGAUGE_LAYERS)
add_library(nodegauge SHARED)
add_library(nodegauge::nodegauge ALIAS nodegauge)
foreach(layer IN LISTS layers)
  target_link_libraries(nodegauge PRIVATE $<BUILD_INTERFACE:${layer}>)
endforeach()
target_compile_features(nodegauge PUBLIC cxx_std_20)
target_include_directories(nodegauge PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:include>)
# conda's linker looks for a library's own dependencies only under its sysroot unless told.
foreach(folder IN LISTS hwloc_LIBRARY_DIRS)
  target_link_options(nodegauge INTERFACE $<BUILD_INTERFACE:LINKER:-rpath-link=${folder}>)
endforeach()
set_target_properties(nodegauge PROPERTIES VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# For the tests: the same objects, with every layer's headers and every symbol. It lies beside the
# library and so finds the same programs. Link one of the two, never both.
if(NODEGAUGE_TESTS)
  add_library(nodegauge_internal SHARED)
  target_link_libraries(nodegauge_internal PUBLIC nodegauge_all_headers PRIVATE ${layers})
  foreach(folder IN LISTS hwloc_LIBRARY_DIRS)
    target_link_options(nodegauge_internal INTERFACE LINKER:-rpath-link=${folder})
  endforeach()
endif()
