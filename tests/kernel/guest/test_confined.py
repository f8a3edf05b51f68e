"""What differs on these kernels for an agent that is not root on the host."""

import json
import re

from lab.jobs import WORKLOAD
from lab.system import WHYSTALL, as_user, run


def test_in_a_pid_namespace_a_job_has_the_numbers_that_it_knows(lab):
    mount, truth = lab.mount(), lab.new_directory("job") / "truth"
    mount.slow_down(read_ms=40)
    loop = [lab.stack.python, WORKLOAD / "plain_loop.py", f"--data={mount.path}/data"]
    diagnose = [WHYSTALL, "diagnose", "--json", "--duration=10", "--"]
    confined = ["unshare", "--pid", "--fork", "--mount-proc", *diagnose, "timeout", "12", *loop]
    report = json.loads(run(*confined, f"--truth={truth}"))
    [job] = report["jobs"]
    assert [f"truth.{rank['pid']}" for rank in job["ranks"]] == [
        file.name for file in truth.parent.iterdir()
    ]
    assert (job["ranks"][0]["workers"], job["verdict"]["reason"]) == (2, "slow_filesystem")
    assert not [spot for spot in report["blind_spots"] if "verifier" in spot["why"]]


def test_modules_take_sys_admin_and_so_do_uprobes_on_the_older_kernel(lab, nfs_module):
    held = ["BPF", "PERFMON", "SYS_PTRACE", "DAC_READ_SEARCH", "CHECKPOINT_RESTORE"]
    off = [f"--no-collector.{name}" for name in ["block", "discovery", "net"]]
    report = json.loads(run(*as_user(4242, *held), lab.public_binary(), "doctor", "--json", *off))
    lacking = {one["name"] for one in report["collectors"] if "SYS_ADMIN" in (one["reason"] or "")}
    is_older = re.match(r"6\.1\.", run("uname", "-r"))
    assert lacking >= {"nfs"} and ("cuda" in lacking) == bool(is_older), report
