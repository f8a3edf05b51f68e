"""Small helpers for processes and files."""

import contextlib
import os
import pathlib
import signal
import socket
import subprocess
import sys
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
WHYSTALL = str(BUILD / "whystall")
CACHE = pathlib.Path(os.environ.get("WHYSTALL_CACHE", "/var/cache/whystall"))
IS_GUEST = "WHYSTALL_GUEST" in os.environ


def as_user(number, *capabilities):
    """A prefix for a command. The capabilities are named as in a Kubernetes manifest."""
    held = ",".join(["-all", *("+" + name.lower() for name in capabilities)])
    sets = [f"--{kind}={held}" for kind in ["bounding-set", "inh-caps", "ambient-caps"]]
    return ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups", *sets]


def with_etc(folder):
    """A prefix for a command, which sees each file of the folder in place of that in /etc."""
    script = 'for f in "$0"/*; do mount --bind "$f" "/etc/${f##*/}"; done; exec "$@"'
    return ["unshare", "--mount", "sh", "-ec", script, str(folder)]


NOBODY = as_user(65534)
# bpftrace needs tracefs, which is mounted in a namespace of its own.
BPFTRACE = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    'mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"',
    "sh",
    "bpftrace",
]


def run(*command, **options):
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        **{"stdin": subprocess.DEVNULL, **options},
    )
    if done.returncode != 0:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def replace(file, text):
    """A reader sees the old text or the new, and never a part."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.with_suffix(".new").write_text(text)
    file.with_suffix(".new").rename(file)


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return result


def descendants(pid):
    found = []
    for children in pathlib.Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                found += [child, *descendants(child)]
    return found


def is_running(pid):
    try:
        threads = os.listdir(f"/proc/{pid}/task")
        state = pathlib.Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1]
    except OSError:
        return False
    return state != b"Z" or len(threads) > 1


def end_family(process):
    """Kills a process that we started, with all that it started. torchrun leaves our session."""
    if process.returncode is not None:
        return
    os.killpg(process.pid, signal.SIGSTOP)
    family = descendants(process.pid)
    os.killpg(process.pid, signal.SIGKILL)
    for pid in family:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.wait()
    wait_for(lambda: not any(map(is_running, family)), "killed processes to end")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def enter_private_namespaces():
    """Starts this program again with mounts, a network and a host name of its own."""
    if os.geteuid() != 0:
        sys.exit("the fault lab mounts filesystems and loads BPF programs: run it with sudo")
    if "WHYSTALL_LAB" not in os.environ:
        os.environ["WHYSTALL_LAB"] = "1"
        os.execvp("unshare", ["unshare", "--mount", "--net", "--uts", *sys.orig_argv])
    run("ip", "link", "set", "lo", "up")
    if os.path.isdir("/run/whystall"):  # this machine's own agent is not the one under test
        run("mount", "-t", "tmpfs", "lab", "/run/whystall")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
