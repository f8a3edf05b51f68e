"""A job that has a marker in every text that whystall reads, to see where that gets to."""

import subprocess

from lab.jobs import WORKLOAD
from lab.network import SERVER
from lab.system import BUILD, WHYSTALL, run

MARKER = "zebra"
MARKED_PORT = "8080"


class MarkedJob:
    """Has the marker in its cgroup, mounts, script, function, thread's name and environment, and
    a server of its own. It also reads from the other job's filesystem, under a name of its own."""

    def __init__(self, lab, store, shared, user=(), cgroup=MARKER, variables=None):
        own = lab.mount()
        own.slow_down(read_ms=5)
        home = lab.new_directory(MARKER)
        home.chmod(0o755)
        for name in ["own", "shared"]:
            (home / name).mkdir()
        (home / f"{MARKER}.py").write_text(
            (WORKLOAD / "marked.py").read_text().replace("MARK", MARKER)
        )
        script = (
            f"mount --move {own.path} {home}/own; mount --move {shared.path} {home}/shared;"
            f" exec {' '.join(user)} /usr/bin/python3 {home}/{MARKER}.py"
            f" http://{SERVER}:{MARKED_PORT}/files/1"
            f" {home}/own/data {home}/shared/data"
        )
        self.cgroup = lab.cgroup(cgroup)
        self.process = lab.spawn(
            [*store.client.prefix, "unshare", "--mount", "sh", "-ec", script],
            self.cgroup,
            {"MASTER_ADDR": MARKER, "MASTER_PORT": 1, "RANK": 0, **(variables or {})},
        )


def outputs_of(lab, *flags, program=(WHYSTALL,)):
    """All that diagnose can show and save, as text."""
    files = {
        name: lab.new_directory(name) / name for name in ["record", "html", "perfetto", "folded"]
    }
    for file in files.values():
        file.parent.chmod(0o777)
    saving = [f"--{name}={file}" for name, file in files.items()]
    outputs = {"json": run(*program, "diagnose", "--json", *flags, *saving)}
    recording = files.pop("record")
    outputs.update({name: file.read_text() for name, file in files.items()})
    outputs["text"] = run(WHYSTALL, "diagnose", f"--from={recording}")
    outputs["top"] = run(WHYSTALL, "top", f"--from={recording}")
    outputs["recording"] = inflated(recording)
    return outputs, recording


def inflated(recording):
    done = subprocess.run(
        [BUILD / "recording", "inflate", recording], capture_output=True, check=True
    )
    return done.stdout.decode("latin-1")
