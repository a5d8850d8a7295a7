ixfs_room(cache)
ixfs_messages(ixfs_store_messages catalog/store.proto)
target_link_libraries(ixfs_cache
  PUBLIC absl::btree absl::cleanup absl::core_headers absl::flat_hash_map absl::function_ref absl::inlined_vector
         Boost::headers fmt::fmt tl::expected Threads::Threads
  PRIVATE ixfs_store_messages absl::strings absl::time PkgConfig::XXHASH SQLite::SQLite3 spdlog::spdlog tomlplusplus::tomlplusplus)
