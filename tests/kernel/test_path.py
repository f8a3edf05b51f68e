"""The probes themselves: protocols, flags, strange answers, errors and the live screen."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time

import pytest

from lab.leaf_spine import LeafSpine, at_leaf, at_spine, spines_of, trace
from lab.jobs import WORKLOAD
from lab.lab import Lab
from lab.network import CLIENT, SERVER, SERVER_V6, Network
from lab.system import WHYSTALL, wait_for, with_etc

pytestmark = pytest.mark.aside
NO_PRIVILEGES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
QUICK = ["-c", "3", "-i", "0.01"]


@pytest.fixture(scope="module")
def healthy():
    with Lab() as lab:
        leaf_spine = LeafSpine(lab)

        # For a second after a link comes up, IPv6 finds no neighbours on it.
        def is_ready():
            report = trace(leaf_spine.client, SERVER_V6, "--flows", "64", "-Z", "0.3", *QUICK)
            return len(report["paths"]) == 4 and not report["findings"]

        wait_for(is_ready, "IPv6 on every link")
        yield leaf_spine


def attempt(host, *arguments, prefix=()):
    command = [*host.prefix, *prefix, WHYSTALL, "path", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def with_own_dns(lab):
    """A prefix under which names come from a hosts file of ours, and DNS from the lab's server."""
    directory = lab.new_directory("etc")
    (directory / "hosts").write_text(f"{SERVER} store\n10.0.1.1 leaf1\n")
    (directory / "resolv.conf").write_text(f"nameserver {SERVER}\n")
    return with_etc(directory)


@pytest.mark.parametrize("target", [SERVER, SERVER_V6])
@pytest.mark.parametrize(
    "flag, flows, prefix",
    [("--udp", 16, []), ("--udp", 16, NO_PRIVILEGES), ("--tcp", 16, []), ("--icmp", 1, [])],
)
def test_each_flow_keeps_to_one_path(healthy, target, flag, flows, prefix):
    report = trace(healthy.client, target, flag, "-c", "5", prefix=prefix)
    assert sum(len(path["flows"]) for path in report["paths"]) == flows
    assert len(report["paths"]) > 1 or flows == 1
    for path in report["paths"]:
        assert [hop["ttl"] for hop in path["hops"]] == [1, 2, 3, 4]
        assert path["hops"][-1]["address"] == target
        for hop in path["hops"]:
            assert (hop["sent"], hop["loss_ratio"], hop["others"]) == (
                5 * len(path["flows"]),
                0,
                [],
            )
            assert 0 < hop["best_seconds"] <= hop["mean_seconds"] <= hop["worst_seconds"] < 1
    assert report["findings"] == []


@pytest.mark.quick
def test_a_single_path_has_the_hops_that_traceroute_finds(lab):
    leaf_spine = LeafSpine(lab)
    leaf_spine.use_spines(1, [3])
    theirs = [
        line.split()[1]
        for line in leaf_spine.client.run("traceroute", "-n", SERVER).splitlines()[1:]
    ]
    (path,) = trace(leaf_spine.client, SERVER, *QUICK)["paths"]
    assert [hop["address"] for hop in path["hops"]] == theirs
    assert theirs == ["10.0.1.1", at_spine(3, 1), at_leaf(3, 2), SERVER]


def test_the_probes_are_as_the_flags_say(lab):
    leaf_spine = LeafSpine(lab)
    leaf_spine.client.shell("ip addr add 10.0.1.77/24 dev eth0")
    wanted = "ip saddr 10.0.1.77 ip dscp 26 ip length 1400 udp dport 4000 udp sport 5000-5001"
    leaf_spine.server.drop("input", "udp dport != 4000")
    leaf_spine.server.shell(f"nft add rule inet lab input {wanted} counter")
    flags = "--flows 2 -a 10.0.1.77 -I eth0 -s 1400 -P 4000 -L 5000 -f 4 -m 4 -c 5 -i 0.01".split()
    trace(leaf_spine.client, SERVER, "--dscp", "26", *flags)
    trace(leaf_spine.client, SERVER, "-Q", "0x68", *flags)
    assert "packets 20 " in leaf_spine.server.run("nft", "list", "ruleset")


def test_probes_can_leave_from_a_jobs_namespace(healthy):
    client = healthy.client
    for flags in [
        ["--pid", client.pid],
        ["--netns", client.path],
        ["--job", f"process/{client.pid}"],
    ]:
        assert trace(healthy.hosts[3], SERVER, *QUICK, *flags)["source"] == CLIENT


def test_two_runs_at_once_keep_their_answers_apart(healthy):
    command = [WHYSTALL, "path", SERVER, "-nj", "--icmp", "-c", "50", "-i", "0.01"]
    runs = [healthy.client.spawn(command, stdout=subprocess.PIPE) for _ in range(2)]
    for run in runs:
        (path,) = json.load(run.stdout)["paths"]
        assert [(hop["sent"], hop["loss_ratio"]) for hop in path["hops"]] == [(50, 0)] * 4


@pytest.mark.parametrize(
    "mode, prefix, loss",
    [
        ("twice", [], 0),
        ("once", NO_PRIVILEGES, 0),
        ("wrong", [], 1),
        ("wrong", NO_PRIVILEGES, 1),
        ("late", [], 1),
    ],
)
def test_only_the_right_answer_counts_and_only_once(lab, mode, prefix, loss):
    network = Network(lab)
    network.router.drop("output", "icmp type time-exceeded meta mark != 1")
    router = network.router.spawn(
        ["/usr/bin/python3", "-IS", WORKLOAD / "odd_router.py", "to_client", "10.0.1.1", mode],
        stdout=subprocess.PIPE,
    )
    router.stdout.readline()
    timeout = "0.1" if loss else "4"
    report = trace(network.client, SERVER, "--flows", "1", "-c", "4", "-Z", timeout, prefix=prefix)
    first = report["paths"][0]["hops"][0]
    assert (first["address"], first["sent"], first["loss_ratio"]) == (
        None if loss else "10.0.1.1",
        4,
        loss,
    )


def test_a_dead_dns_server_holds_up_no_probe(lab):
    leaf_spine = LeafSpine(lab)
    leaf_spine.server.drop("input", "udp dport 53")
    done = attempt(leaf_spine.client, "store", "--json", "-c", "20", prefix=with_own_dns(lab))
    report = json.loads(done.stdout)
    assert (report["target"], report["target_name"]) == (SERVER, "store")
    assert report["paths"][0]["hops"][0]["name"] == "leaf1"
    assert report["window_seconds"] < 4  # one look-up waits for five


def test_a_target_that_is_down_gets_no_more_probes_for_it(lab):
    leaf_spine = LeafSpine(lab)
    leaf_spine.server.drop("input", "meta nfproto ipv4")
    leaf_spine.leaves[1].drop("prerouting", "udp dport 1")
    leaf_spine.leaves[1].shell("nft add rule inet lab prerouting udp dport 33434 counter")
    done = attempt(leaf_spine.client, SERVER, "-nj", "--check", "--duration", "2s", "-Z", "0.3")
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["kind"], finding["severity"]) == (4, "unreachable", "critical")
    sent = int(re.search(r"packets (\d+)", leaf_spine.leaves[1].run("nft", "list", "ruleset"))[1])
    assert 100 < sent <= 2 * 1500 + 10


def test_a_firewall_that_drops_only_udp_is_harmless(lab):
    leaf_spine = LeafSpine(lab)
    leaf_spine.server.drop("input", "udp dport 33434")
    (finding,) = trace(leaf_spine.client, SERVER, *QUICK, "-Z", "0.3")["findings"]
    assert (finding["kind"], finding["severity"]) == ("silent_hop", "info")


def test_a_router_that_refuses_is_named(lab):
    leaf_spine = LeafSpine(lab)
    (finding,) = trace(leaf_spine.client, "10.0.9.9", *QUICK, "--flows", "1")["findings"]
    assert finding["kind"] == "unreachable" and "no route" in finding["text"]
    spine = next(iter(spines_of(trace(leaf_spine.client, SERVER, *QUICK))))
    leaf_spine.spines[spine].shell("ip link set leaf2 mtu 1300")
    (finding,) = trace(leaf_spine.client, SERVER, *QUICK, "-s", "1500")["findings"]
    assert finding["from"] == at_spine(spine, 1) and "MTU of 1300" in finding["text"]


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["nowhere.invalid"], 2, "unknown host 'nowhere.invalid'"),
        ([SERVER, "-6"], 2, "no IPv6 address"),
        (["224.0.0.1"], 2, "not the address of one host"),
        ([SERVER, "-c", "0"], 2, "--report-cycles: '0' is not a whole number from 1"),
        ([SERVER, "--udp", "--tcp"], 2, "excludes"),
        ([SERVER, "-f", "9", "-m", "3"], 2, "first TTL is above the last"),
        ([SERVER, "-I", "nope0"], 2, "no interface 'nope0'"),
        ([SERVER, "-a", "10.0.3.2"], 2, "not an address of this node"),
        ([SERVER, "-s", "9000"], 2, "larger than the interface's MTU"),
        ([SERVER, "--netns", "/etc/passwd"], 2, "no network namespace"),
        ([SERVER, "--baseline", "/etc/passwd"], 2, "/etc/passwd:1: this is no path report"),
    ],
)
@pytest.mark.quick
def test_bad_input_is_named(lab, healthy, arguments, status, words):
    done = attempt(healthy.client, *arguments, prefix=with_own_dns(lab))
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr


def test_no_route_and_no_root_are_named(healthy):
    done = attempt(healthy.spines[1], "10.0.9.9")
    assert done.returncode == 1 and "there is no route to 10.0.9.9" in done.stderr
    done = attempt(healthy.client, SERVER, "--icmp", prefix=NO_PRIVILEGES)
    assert done.returncode == 3 and "UDP ones do not" in done.stderr


@pytest.mark.parametrize("ending", ["q", signal.SIGINT])
def test_the_live_screen_redraws_and_restores_the_terminal(healthy, ending):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    modes = termios.tcgetattr(theirs)
    process = healthy.client.spawn(
        [WHYSTALL, "path", "-n", SERVER], stdin=theirs, stdout=theirs, variables={"TERM": "xterm"}
    )
    seen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 65536))
        return text in seen

    wait_for(lambda: shows(b"no fault found"), "findings on the screen", 30)
    os.write(ours, b"q") if ending == "q" else process.send_signal(ending)
    wait_for(lambda: shows(b"\033[?1049l") and process.poll() is not None, "the end", 30)
    time.sleep(0.1)
    shows(b"")
    screens, _, report = seen.decode().partition("\033[?1049l")
    frames = [re.sub(r"\033\[[0-9;?]*[a-zA-Z]", "", f) for f in screens.split("\033[H")[1:]]
    assert len(frames) > 3 and all(len(frame.split("\r\n")) == 24 for frame in frames)
    assert max(len(line) for frame in frames for line in frame.split("\r\n")) <= 80
    assert process.returncode == 0 and SERVER in report and termios.tcgetattr(theirs) == modes
    os.close(ours)
    os.close(theirs)
