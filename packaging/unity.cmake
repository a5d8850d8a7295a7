# Compiles the files of each folder as one. Most of a file's time goes on headers and templates that its
# neighbours need too.

# Each of these has a private name that a neighbour has too.
set(apart
  fusefs/control/status_report.cpp tests/fusefs/unruly_users_test.cpp
  tests/replication/cluster_simulator_test.cpp)

get_directory_property(rooms SUBDIRECTORIES)
foreach(room ${rooms})
  # This warning takes a source file that another includes for a header.
  set(options $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

  file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} ${room}/*.cpp)
  list(REMOVE_ITEM sources ${apart})
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${source} DIRECTORY ${room} PROPERTY UNITY_GROUP ${group})
    # CMake would keep apart a file with options of its own, so the whole room gets them.
    get_property(own SOURCE ${source} DIRECTORY ${room} PROPERTY COMPILE_OPTIONS)
    list(APPEND options ${own})
    set_property(SOURCE ${source} DIRECTORY ${room} PROPERTY COMPILE_OPTIONS)
  endforeach()

  get_directory_property(targets DIRECTORY ${room} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    target_compile_options(${target} PRIVATE ${options})
  endforeach()
endforeach()
