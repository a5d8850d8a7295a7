"""Debian's stress-ng and fio, each checking its own results."""

import subprocess

import pytest

from harness.portrait import portrait

STRESSORS = """
    access chdir chmod chown copy-file dentry dir dirdeep dirmany fallocate fcntl filename flock fpunch fstat
    getdent hdd iomix link locka lockf lockofd mknod open rename symlink sync-file touch utime xattr
""".split()

FIO_JOBS = {
    "sequential": "--rw=write --bs=64k",
    "overwrites": "--rw=randwrite --bsrange=512-32k --fsync=64 --loops=2",
    "mapped": "--rw=randwrite --bs=4k --ioengine=mmap --fsync=512",
    "direct": "--rw=randrw --bs=16k --direct=1",
    "dsync": "--rw=randwrite --bs=128k --sync=dsync",
}


@pytest.mark.long
def test_stress_ng_finds_nothing_wrong(primary, replica):
    workers = [word for stressor in STRESSORS for word in (f"--{stressor}", "1")]
    sizes = [word for stressor in ("copy-file", "fallocate", "hdd", "iomix", "sync-file")
             for word in (f"--{stressor}-bytes", "128M" if stressor == "copy-file" else "8M")]
    outcome = subprocess.run(
        ["stress-ng", "--temp-path", primary.mount, "--verify", "--timeout", "5s", *workers, *sizes],
        capture_output=True, text=True)
    assert outcome.returncode == 0 and "fail" not in outcome.stderr + outcome.stdout, outcome.stderr
    replica.catch_up(primary)
    assert portrait(replica.mount) == portrait(primary.mount)
    primary.assert_no_leaked_objects()


@pytest.mark.long
def test_fio_reads_back_what_it_wrote(cluster, primary, replica):
    jobs = [word for name, options in FIO_JOBS.items() for word in (f"--name={name}", *options.split())]
    outcome = subprocess.run(
        ["fio", f"--directory={primary.mount}", "--size=16M", "--verify=crc32c", "--verify_fatal=1", *jobs],
        cwd=cluster.folder, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    replica.catch_up(primary)
    assert len(portrait(replica.mount)) == len(FIO_JOBS)
    assert portrait(replica.mount) == portrait(primary.mount)
