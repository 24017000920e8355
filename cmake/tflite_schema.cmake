# Generates the reader of TFLite files, "import/tflite/schema_generated.h", for fuselet_objects.

find_program(FUSELET_FLATC flatc)
if(NOT FUSELET_FLATC)
  message(FATAL_ERROR "flatc is missing. On Debian or Ubuntu: apt-get install flatbuffers-compiler")
endif()

set(schema ${PROJECT_SOURCE_DIR}/src/import/tflite/schema.fbs)
set(generated ${PROJECT_BINARY_DIR}/generated)
set(reader ${generated}/import/tflite/schema_generated.h)
add_custom_command(OUTPUT ${reader} DEPENDS ${schema} VERBATIM
                   COMMAND ${FUSELET_FLATC} --cpp --scoped-enums -o ${generated}/import/tflite ${schema})
add_custom_target(fuselet_tflite_schema DEPENDS ${reader})
add_dependencies(fuselet_objects fuselet_tflite_schema)
target_include_directories(fuselet_objects SYSTEM PRIVATE ${generated})
