ixfs_messages(ixfs_fuzz_messages script.proto)
add_library(ixfs_fuzz_targets STATIC frames.cpp sessions.cpp stage.cpp)
target_link_libraries(ixfs_fuzz_targets
  PUBLIC ixfs_test_support
  PRIVATE ixfs_fuzz_messages ixfs_store_messages ixfs_wire_messages)

ixfs_suite(fuzz replay_test.cpp ixfs_fuzz_targets)
target_compile_definitions(ixfs_fuzz_tests PRIVATE IXFS_FUZZ_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus")

# Only clang can link it. The script `run` builds it.
add_executable(ixfs_fuzzer EXCLUDE_FROM_ALL libfuzzer.cpp)
target_link_libraries(ixfs_fuzzer PRIVATE ixfs_fuzz_targets protobuf::libprotobuf)
target_link_options(ixfs_fuzzer PRIVATE -fsanitize=fuzzer)
