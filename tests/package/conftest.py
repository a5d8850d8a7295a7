"""The package under test."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def deb():
    return Path(os.environ["IXFS_DEB"]).resolve()


@pytest.fixture(scope="session")
def usr(deb, tmp_path_factory):
    """The package's /usr, unpacked somewhere else."""
    root = tmp_path_factory.mktemp("unpacked")
    subprocess.run(["dpkg-deb", "--extract", deb, root], check=True)
    return root / "usr"
