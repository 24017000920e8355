# Compiles the sources of `target` that share a folder as one file, so that their headers are read
# and their templates compiled once. Each further argument is a regular expression, such as
# "src/(graph|passes)", for folders that make one file with their subfolders. Sources with options
# of their own stay apart.
function(fuselet_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    get_filename_component(path ${source} ABSOLUTE)
    get_filename_component(folder ${path} DIRECTORY)
    file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${folder})
    foreach(pattern ${ARGN})
      if(relative MATCHES "^${pattern}(/|$)")
        set(relative ${pattern})
      endif()
    endforeach()
    string(MAKE_C_IDENTIFIER ${relative} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
