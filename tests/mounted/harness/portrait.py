"""Everything that a faithful copy of a tree keeps."""

import os
import stat
from pathlib import Path

from .files import digest


def portrait(root: Path, times: bool = True) -> dict[str, object]:
    """Maps each path to its attributes and content, and to the first path that is a hard link to it."""
    described: dict[str, object] = {}
    first_names: dict[int, str] = {}
    for path in sorted(root.rglob("*")):
        name, found = str(path.relative_to(root)), path.lstat()
        regular = stat.S_ISREG(found.st_mode)
        described[name] = {
            "mode": stat.filemode(found.st_mode),
            "owner": (found.st_uid, found.st_gid),
            "modified": found.st_mtime_ns if times else None,
            "content": digest(path) if regular else os.readlink(path) if path.is_symlink() else None,
            "links": (found.st_nlink, first_names.setdefault(found.st_ino, name)),
            "xattrs": {key: os.getxattr(path, key) for key in os.listxattr(path, follow_symlinks=False)},
        }
    return described
