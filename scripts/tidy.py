"""Runs clang-tidy on all C++ and BPF code. It is slow, so a file that passed is not checked again
until it, a header that it includes, the checks or clang-tidy itself has changed."""

import concurrent.futures
import functools
import hashlib
import json
import os
import pathlib
import shlex
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parents[1]
PASSED = pathlib.Path(
    os.environ.get("XDG_CACHE_HOME", pathlib.Path.home() / ".cache"), "whystall/tidy"
)
BPF_FLAGS = [
    "-target",
    "bpf",
    "-O2",
    "-g",
    "-D__TARGET_ARCH_x86",
    *(f"-I{ROOT / folder}" for folder in ["bpf", "include", "vmlinux"]),
]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@functools.cache
def digest_of(path: str) -> str:
    return hashlib.sha256(pathlib.Path(path).read_bytes()).hexdigest()


def units() -> dict[str, list[str]]:
    """Each source file with its compiler flags."""
    found = {str(file): BPF_FLAGS for file in (ROOT / "bpf").glob("*.c")}
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        # The warnings are GCC's business: clang reads the same flags differently.
        found[entry["file"]] = [w for w in words[1 : words.index("-o")] if not w.startswith("-W")]
    return found


def check(file: str, flags: list[str]) -> str:
    """Returns the complaints."""
    inputs = shlex.split(output_of("clang-16", "-M", *flags, file).replace("\\\n", ""))[1:]
    facts = [
        output_of("clang-tidy-16", "--dump-config", file, "--"),
        *flags,
        digest_of("/usr/bin/clang-tidy-16"),
        *map(digest_of, inputs),
    ]
    stamp = PASSED / hashlib.sha256("\n".join(facts).replace(str(ROOT), "").encode()).hexdigest()
    if stamp.exists():
        return ""
    done = subprocess.run(
        ["clang-tidy-16", "--quiet", file, "--", *flags], capture_output=True, text=True
    )
    if done.returncode != 0:
        return done.stdout or done.stderr
    stamp.touch()
    return ""


def main() -> None:
    PASSED.mkdir(parents=True, exist_ok=True)
    files = units()
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        complaints = "".join(pool.map(check, files.keys(), files.values()))
    if complaints:
        sys.exit(complaints)


if __name__ == "__main__":
    main()
