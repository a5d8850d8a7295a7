ixfs_room(lockmgr)
target_link_libraries(ixfs_lockmgr PUBLIC tl::expected)
