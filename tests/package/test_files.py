"""What the package and `cmake --install` hold, checked without installing anything."""

import gzip
import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

from harness.program import BUILD
from harness.waiting import PATIENCE_S


def output(*command, **arguments):
    return subprocess.check_output(list(map(str, command)), text=True, stderr=subprocess.STDOUT, **arguments)


@pytest.fixture(scope="module")
def options(usr):
    """Each command's options, as its help gives them."""
    commands = output(usr / "bin/ixfs", "--help").partition("Subcommands:")[2]
    options = {}
    for command in re.findall(r"^  (\S+)", commands, re.MULTILINE):
        entries = re.findall(r"^  (-[^ {]+)", output(usr / "bin/ixfs", command, "--help"), re.MULTILINE)
        options[command] = {entry.split(",")[-1] for entry in entries}
    assert {"--follow", "--no-passthrough", "-o"} < options["mount"] and "--json" in options["status"]
    return options


def test_the_package_has_the_programs_version_and_its_dependencies(deb, usr):
    assert output(usr / "bin/ixfs", "--version") == "ixfs " + output("dpkg-deb", "--field", deb, "Version")
    depends = {each.split()[0] for each in output("dpkg-deb", "--field", deb, "Depends").split(",")}
    assert {"fuse3", "libc6", "libsqlite3-0", "libssl3", "libsystemd0"} <= depends


def test_the_program_finds_its_own_libfuse_wherever_it_is_unpacked(usr):
    libraries = [Path(path).resolve() for path in re.findall(r"=> (\S+)", output("ldd", usr / "bin/ixfs"))]
    others = [library for library in libraries if not library.is_relative_to("/usr/lib")]
    assert others == [usr / "lib/ixfs/libfuse3.so.4"]
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in (usr / "lib/ixfs/libfuse3.licence").read_text()


def test_nothing_leads_back_to_the_machine_that_built_it(usr):
    library = (usr / "lib/ixfs/libfuse3.so.4").read_bytes()
    assert re.findall(rb"/[ -~]*/fusermount3", library) == [b"/usr/bin/fusermount3"]
    paths = re.findall(r"R(?:UN)?PATH +(\S+)", output("objdump", "-p", usr / "bin/ixfs"))
    assert paths == ["$ORIGIN/../lib/ixfs"]


def test_the_built_program_looks_for_no_library_in_the_working_folder():
    for paths in re.findall(r"R(?:UN)?PATH +(\S+)", output("objdump", "-p", BUILD / "ixfs")):
        assert all(path.startswith("/") for path in paths.split(":"))


def test_each_command_and_option_is_in_a_man_page(usr, options):
    def rendered(page):
        source = gzip.decompress((usr / "share/man" / f"{page}.gz").read_bytes()).decode()
        text = output("groff", "-man", "-Tascii", "-ww", "-P-cbou", input=source)
        assert "warning:" not in text
        return set(text.split())

    assert options.keys() <= rendered("man1/ixfs.1")
    assert "follow=HOST:PORT," in rendered("man8/mount.fuse.ixfs.8")
    for command, names in options.items():
        assert names <= rendered(f"man1/ixfs-{command}.1")


def test_bash_completes_each_command_and_option(usr, options):
    def completions(*words):
        script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _ixfs "$1"; echo ${COMPREPLY[*]}"""
        file = usr / "share/bash-completion/completions/ixfs"
        return set(output("bash", "-c", script, file, usr / "bin/ixfs", *words).split())

    assert completions("") == options.keys()
    assert completions("mount", "a", "b", "--no-pass") == {"--no-passthrough"}
    assert completions("status", "") == set()
    for command, names in options.items():
        assert completions(command, "-") == names


@pytest.mark.parametrize("typed, completed", [
    ("break-", "break-lock"), ("mount a b --no-pass", "mount a b --no-passthrough"),
    ("status /et", "status /etc")])
def test_zsh_completes_at_a_terminal(usr, tmp_path, typed, completed):
    (tmp_path / ".zshrc").write_text(f"""
        path=({usr}/bin $path) fpath=({usr}/share/zsh/vendor-completions $fpath)
        autoload compinit && compinit -u -D
        accept-line() {{ print -r -- "<$BUFFER>" }}
        zle -N accept-line""")
    ours, theirs = pty.openpty()
    with subprocess.Popen(["zsh", "--no-globalrcs", "-i"], stdin=theirs, stdout=theirs, stderr=theirs,
                          env={**os.environ, "ZDOTDIR": str(tmp_path), "TERM": "vt100"}) as shell:
        os.write(ours, f"ixfs {typed}\t\n".encode())
        shown = b""
        while not re.search(b"<ixfs.*>", shown) and select.select([ours], [], [], PATIENCE_S)[0]:
            shown += os.read(ours, 4096)
        shell.kill()
    assert re.search(f"<ixfs {completed}[ /]?>".encode(), shown), shown


def test_the_unit_keeps_the_hosts_mount_namespace(usr):
    unit = (usr.parent / "lib/systemd/system/ixfs@.service").read_text()
    settings = re.findall(r"^(\w+)=", unit, re.MULTILINE)
    assert "Type" in settings
    for setting in settings:
        assert not re.match("Private|Protect|Mount|Root|Dynamic|Proc|Temporary|.*Paths", setting)


def test_the_manual_and_the_examples_are_whole(usr):
    docs = usr / "share/doc/ixfs"
    for name in ("copyright", "docs/install.md", "examples/ixfs.toml", "examples/alerts.yml"):
        assert (docs / name).stat().st_size > 0
    for link in re.findall(r"\]\((docs/[^)#]+)", (docs / "README.md").read_text()):
        assert (docs / link).exists()


def test_cmake_installs_under_any_prefix(tmp_path):
    output("cmake", "--install", BUILD, "--prefix", tmp_path)
    assert output(tmp_path / "bin/ixfs", "--version").startswith("ixfs ")
    assert (tmp_path / "sbin/mount.fuse.ixfs").resolve() == tmp_path / "bin/ixfs"
    assert f"ExecStart={tmp_path}/bin/ixfs " in (tmp_path / "lib/systemd/system/ixfs@.service").read_text()
    assert (tmp_path / "share/man/man1/ixfs-mount.1").exists()
