find_package(doctest REQUIRED)

add_library(ixfs_test_main STATIC support/main.cpp)
target_include_directories(ixfs_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(ixfs_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(ixfs_test_main PUBLIC doctest::doctest ixfs_cache)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support EXCLUDE REGEX "/main\\.cpp$")
add_library(ixfs_test_support STATIC ${support})
target_link_libraries(ixfs_test_support PUBLIC ixfs_test_main ixfs_fusefs SQLite::SQLite3)

function(ixfs_suite name sources)
  if(NOT sources)
    return()
  endif()
  add_executable(ixfs_${name}_tests ${sources})
  target_link_libraries(ixfs_${name}_tests PRIVATE ixfs_test_support ${ARGN})
  add_test(NAME ${name} COMMAND ixfs_${name}_tests)
  set_tests_properties(${name} PROPERTIES LABELS ${name})
endfunction()

# A file named concurrent_*.cpp uses threads. Those of all rooms make one suite, for ThreadSanitizer.
file(GLOB concurrent CONFIGURE_DEPENDS */concurrent_*.cpp)
ixfs_suite(concurrent "${concurrent}")

set(lockmgr_libraries Boost::headers)
set(replication_libraries ixfs_replication ixfs_wire_messages OpenSSL::SSL)
foreach(room cache lockmgr replication fusefs)
  file(GLOB sources CONFIGURE_DEPENDS ${room}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/concurrent_[^/]*$")
  ixfs_suite(${room} "${sources}" ${${room}_libraries})
endforeach()

add_subdirectory(fuzz)
