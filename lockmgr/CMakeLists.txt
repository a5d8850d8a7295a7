ixfs_room(lockmgr)
target_link_libraries(ixfs_lockmgr PUBLIC absl::btree tl::expected PRIVATE absl::strings Boost::headers OpenSSL::SSL Threads::Threads fmt::fmt)

# Asio has fences that ThreadSanitizer cannot follow. The tests that run under it use no Asio.
set_source_files_properties(lease/etcd_endpoint.cpp PROPERTIES COMPILE_OPTIONS -Wno-tsan)
