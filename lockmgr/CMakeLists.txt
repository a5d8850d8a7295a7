ixfs_room(lockmgr)
