# Generates the reader of TFLite files, "import/tflite/schema_generated.h", for fuselet_objects.

set(flatc ${FUSELET_FLATC})
set(flatc_target "")
if(flatbuffers_SOURCE_DIR)
  # A project of its own, so that a cross build makes it for the host.
  include(ExternalProject)
  set(flatc ${PROJECT_BINARY_DIR}/flatc/flatc)
  set(flatc_target fuselet_flatc)
  ExternalProject_Add(fuselet_flatc
    SOURCE_DIR ${flatbuffers_SOURCE_DIR}
    BINARY_DIR ${PROJECT_BINARY_DIR}/flatc
    CMAKE_ARGS -DCMAKE_CXX_FLAGS=-w -DCMAKE_POLICY_VERSION_MINIMUM=3.5 -DFLATBUFFERS_BUILD_TESTS=OFF
               -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target flatc
    BUILD_BYPRODUCTS ${flatc}
    INSTALL_COMMAND "")
endif()

set(schema ${PROJECT_SOURCE_DIR}/src/import/tflite/schema.fbs)
set(generated ${PROJECT_BINARY_DIR}/generated)
set(reader ${generated}/import/tflite/schema_generated.h)
add_custom_command(OUTPUT ${reader} DEPENDS ${schema} ${flatc_target} VERBATIM
                   COMMAND ${flatc} --cpp --scoped-enums --gen-object-api --reflect-names
                           -o ${generated}/import/tflite ${schema})
add_custom_target(fuselet_tflite_schema DEPENDS ${reader})
add_dependencies(fuselet_objects fuselet_tflite_schema)
target_include_directories(fuselet_objects SYSTEM PRIVATE ${generated})
