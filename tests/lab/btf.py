"""A stand-in for a kernel that lacks some types: this one's BTF, with their names changed."""

import pathlib

from lab.system import run

BTF = pathlib.Path("/sys/kernel/btf/vmlinux")


def hide_from_btf(lab, *words):
    """Every type keeps its number, so programs still attach. Only the lab's mounts see it."""
    types = BTF.read_bytes()
    for word in map(str.encode, words):
        assert word in types, word
        types = types.replace(word, word[::-1])
    copy = lab.new_directory("btf") / "vmlinux"
    copy.write_bytes(types)
    run("mount", "--bind", copy, BTF)
    lab.cleanup.callback(run, "umount", BTF)
