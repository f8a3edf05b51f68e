"""Each kind of trouble gets its own message, with a remedy, and the exit status of its kind."""

import json
import socket
import subprocess

import pytest

from lab.system import WHYSTALL, run

pytestmark = pytest.mark.quick
LOOPBACK = "--web.listen-address=127.0.0.1:0"
NO_ROOT = ["setpriv", "--bounding-set=-all"]
NO_BTF = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-"]
FOREIGN_PROC = ["unshare", "--pid", "--fork"]
UNSUPPORTED = [(NO_ROOT, "takes root"), (NO_BTF, "(BTF)"), (FOREIGN_PROC, "another PID namespace")]


def expect_error(command, status, words):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr and "fix: " in done.stderr, done.stderr


@pytest.mark.parametrize("command", [["diagnose"], ["agent", LOOPBACK]], ids=["diagnose", "agent"])
@pytest.mark.parametrize("prefix, words", UNSUPPORTED)
def test_unsupported(prefix, words, command):
    expect_error([*prefix, WHYSTALL, *command], 3, words)


@pytest.mark.parametrize("prefix, words", UNSUPPORTED)
def test_doctor_gives_state_reason_and_remedy(prefix, words):
    done = subprocess.run([*prefix, WHYSTALL, "doctor", "--json"], capture_output=True, text=True)
    collectors = {entry["name"]: entry for entry in json.loads(done.stdout)["collectors"]}
    assert done.returncode == 3
    assert collectors["sched"]["state"] == "unsupported"
    assert words in collectors["sched"]["reason"] and collectors["sched"]["remedy"]
    assert collectors["cgroup"]["state"] == "active"
    assert (collectors["block"]["state"] == "active") == (prefix is FOREIGN_PROC)


def test_doctor_finds_all_well_here():
    assert run(WHYSTALL, "doctor").count(" active ") >= 5  # NFS and FUSE depend on the host


def test_without_cgroups_the_rest_works_unless_they_were_asked_for():
    prefix = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'umount -R /sys/fs/cgroup && exec "$@"',
        "-",
        WHYSTALL,
    ]
    report = json.loads(run(*prefix, "diagnose", "--duration=0.2", "--json"))
    assert "cgroup" in [spot["collector"] for spot in report["blind_spots"]]
    expect_error([*prefix, "diagnose", "--collector.cgroup"], 3, "no cgroup filesystem")


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["diagnose", "--pid=4194305"], "no process with PID 4194305"),
        (["agent", LOOPBACK, "--pid=4194305"], "no process with PID 4194305"),
        (["diagnose", "--pid=python"], "--pid: 'python' is not a process ID"),
        (["diagnose", "--job=1234567"], "belongs to job '1234567'"),
        (["diagnose", "--cgroup=/no/such"], "no cgroup '/no/such'"),
        (["diagnose", "--duration=soon"], "--duration: 'soon' is not a duration"),
        (["diagnose", "--threshold=10"], "--threshold: '10' is not a ratio"),
        (["diagnose", "--path.procfs=/no/such"], "no procfs"),
        (["diagnose", "--no-collector.sched"], "needs the sched collector"),
        (["diagnose", "--", "/no/such"], "cannot run '/no/such'"),
        (["diagnose", "1234"], "not expected"),
        (["diagnose", "--job=\x1b[2J"], r"\x1b[2J"),
        (["agent", "--web.listen-address=10470"], "not an address and port"),
        (["agent", "--config.file=/no/such"], "cannot open /no/such"),
        (["dignose"], "not expected"),
    ],
)
def test_bad_input(arguments, words):
    expect_error([WHYSTALL, *arguments], 2, words)


def test_a_wrong_config_key(tmp_path):
    file = tmp_path / "whystall.yml"
    file.write_text("web:\n  listen_adress: ':1'\n")
    expect_error(
        [WHYSTALL, "agent", f"--config.file={file}"],
        2,
        f"{file}:2: unknown key 'web.listen_adress'",
    )


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        expect_error([WHYSTALL, "agent", "--web.listen-address", address], 1, "already in use")


def test_a_report_that_cannot_be_written_is_a_failure():
    expect_error(
        ["sh", "-c", '"$0" diagnose --duration=0.1 >/dev/full', WHYSTALL], 1, "No space left"
    )
