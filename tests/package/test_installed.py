"""The package at work in a clean Debian tree. Lucene runs outside it, so the tree holds nothing else."""

import contextlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness.cluster import mounted
from harness.files import is_mounted, json_attribute
from harness.lucene import java
from harness.program import NOBODY
from harness.waiting import PATIENCE_S, eventually

TREE = Path(os.environ["IXFS_TREE"]).resolve()
CLEAN = {"PATH": "/usr/sbin:/usr/bin", "LC_ALL": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}
CHROOT = ["/usr/sbin/chroot", str(TREE)]
ADDRESS = "127.0.0.1:7400"


def inside(script):
    outcome = subprocess.run([*CHROOT, "sh", "-ec", script], env=CLEAN, text=True, timeout=300,
                             stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert outcome.returncode == 0, f"{script} exited with {outcome.returncode}:\n{outcome.stdout}"
    return outcome.stdout


def unmount(mountpoint, as_user=""):
    pid = json.loads(inside(f"{as_user} ixfs status --json {mountpoint} 2>/dev/null || :"))["pid"]
    inside(f"{as_user} {'fusermount3 -u' if as_user else 'umount'} {mountpoint}")
    eventually(lambda: not Path(f"/proc/{pid}").exists(), what="the daemon to end")


@pytest.fixture(autouse=True)
def host():
    """Gives the tree what a running host has, and empty folders for mounts and stores."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(mounted(TREE / "proc", "-t", "proc", "proc"))
        stack.enter_context(mounted(TREE / "dev", "-t", "tmpfs", "-o", "mode=755", "tmpfs"))
        subprocess.check_call(["cp", "--archive", "/dev/fuse", "/dev/null", "/dev/urandom", TREE / "dev"])
        (TREE / "dev/fuse").chmod(0o666)
        stack.enter_context(mounted(TREE / "mnt", "-t", "tmpfs", "-o", "mode=755", "tmpfs"))
        inside("mkdir /mnt/a /mnt/b; ln -sf ../proc/self/mounts /etc/mtab")
        yield
    shutil.rmtree(TREE / "var/lib/ixfs", ignore_errors=True)


def test_lucene_commits_on_a_primary_and_searches_on_a_replica():
    inside(f"ixfs mount /var/lib/ixfs/a /mnt/a --listen {ADDRESS}")
    inside(f"ixfs mount /var/lib/ixfs/b /mnt/b --follow {ADDRESS}")
    found = subprocess.check_output(
        [java(10), "Demo", TREE / "mnt/a/index", TREE / "mnt/b/index", TREE / "usr/share/common-licenses",
         "invariant sections"], text=True)
    assert "GFDL" in found.partition("invariant sections")[2]
    for node in ("b", "a"):
        status = json.loads(inside(f"ixfs status /mnt/{node} --json"))
        assert status["passthrough"] and status["indexes"][0]["profile"] == "lucene"
        unmount(f"/mnt/{node}")


def test_a_user_mounts_through_debians_fusermount3():
    inside(f"mkdir /var/lib/ixfs; chown {NOBODY} /var/lib/ixfs /mnt/a")
    as_user = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    inside(f"{as_user} ixfs mount /var/lib/ixfs/a /mnt/a")
    assert inside(f"{as_user} sh -c 'echo hello > /mnt/a/file; cat /mnt/a/file'") == "hello\n"
    unmount("/mnt/a", as_user)


def test_mount_and_an_fstab_line_work():
    inside(f"mount -t fuse.ixfs -o listen={ADDRESS},name=first /var/lib/ixfs/a /mnt/a")
    (TREE / "etc/fstab").write_text(
        f"/var/lib/ixfs/b /mnt/b fuse.ixfs follow={ADDRESS},allow_other,_netdev,nofail 0 0\n")
    # The second must find the line mounted already.
    inside("mount --all; mount --all")
    (TREE / "mnt/a/file").write_text("hello")
    eventually(lambda: (TREE / "mnt/b/file").exists(), what="the file to arrive")
    assert json_attribute(TREE / "mnt/a", "status")["node"] == "first"
    assert inside("findmnt --noheadings --output FSTYPE /mnt/b") == "fuse.ixfs\n"
    unmount("/mnt/b")
    unmount("/mnt/a")


def test_the_units_command_says_when_it_is_ready_and_ends_at_sigterm():
    example = (TREE / "usr/share/doc/ixfs/examples/ixfs.toml").read_text()
    settings = 'store = "/var/lib/ixfs/a"\nmountpoint = "/mnt/a"\n'
    (TREE / "etc/ixfs/main.toml").write_text(settings + example)
    unit = (TREE / "lib/systemd/system/ixfs@.service").read_text().replace("%i", "main")
    command = shlex.split(re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1])
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(TREE / "mnt/notify"))
        manager.settimeout(PATIENCE_S)
        daemon = subprocess.Popen([*CHROOT, *command], env={**CLEAN, "NOTIFY_SOCKET": "/mnt/notify"})
        while b"READY=1" not in manager.recv(4096).split():
            pass
        inside("ixfs status /mnt/a")
        daemon.terminate()
        assert daemon.wait(PATIENCE_S) == 0
    assert not is_mounted(TREE / "mnt/a")
    (TREE / "etc/ixfs/main.toml").unlink()


def test_an_upgrade_leaves_a_mount_running():
    inside("ixfs mount /var/lib/ixfs/a /mnt/a; echo before > /mnt/a/file")
    pid = json_attribute(TREE / "mnt/a", "status")["pid"]
    inside("dpkg --install /tmp/ixfs.deb; echo after >> /mnt/a/file")
    assert json_attribute(TREE / "mnt/a", "status")["pid"] == pid
    unmount("/mnt/a")
    assert inside("ixfs mount /var/lib/ixfs/a /mnt/a; cat /mnt/a/file") == "before\nafter\n"
    unmount("/mnt/a")


def test_a_purge_leaves_the_stores():
    inside("ixfs mount /var/lib/ixfs/a /mnt/a")
    unmount("/mnt/a")
    inside("dpkg --purge ixfs")
    left = inside("find /etc /usr /var/lib/ixfs -name '*ixfs*' -o -name catalog.db").split()
    inside("dpkg --install /tmp/ixfs.deb")
    assert left == ["/var/lib/ixfs", "/var/lib/ixfs/a/catalog.db"]


# Last, since it adds to the tree.
def test_systemd_and_lintian_find_nothing_wrong():
    inside("apt-get install -qq --no-download --no-install-recommends systemd man-db lintian")
    assert inside("systemd-analyze verify ixfs@main.service") == ""
    inside("systemctl enable ixfs@main")
    inside("lintian --allow-root --fail-on error,warning /tmp/ixfs.deb")
