find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The module holds the whole library, so that the package needs nothing beside it.
nanobind_add_module(fuselet_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
                    conversions.cpp decoder.cpp descriptions.cpp device_array.cpp frames.cpp functions.cpp
                    module.cpp operations.cpp session.cpp threads.cpp)
target_link_libraries(fuselet_python PRIVATE fuselet_objects Python::NumPy)
fuselet_unite(fuselet_python)
install(TARGETS fuselet_python DESTINATION fuselet COMPONENT python EXCLUDE_FROM_ALL)

# With this folder of the build tree on PYTHONPATH, `import fuselet` works without installing.
set_target_properties(fuselet_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fuselet)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/fuselet
     fuselet/*.py fuselet/*.pyi fuselet/*.egg-info)
foreach(file ${files} py.typed)
  configure_file(fuselet/${file} fuselet/${file} COPYONLY)
endforeach()
