ixfs_room(replication)
ixfs_messages(ixfs_wire_messages protocol/wire.proto)
target_link_libraries(ixfs_replication PUBLIC ixfs_cache ixfs_lockmgr PRIVATE ixfs_wire_messages Boost::headers)
