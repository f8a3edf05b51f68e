"""Real output of mtr, traceroute and tracepath, as it is and as people paste it."""

import concurrent.futures
import json
import os
import subprocess

import pytest

from lab.leaf_spine import LeafSpine, at_leaf, at_spine, host_address
from lab.lab import Lab
from lab.network import SERVER
from lab.system import WHYSTALL, run
from lab.terminal import Terminal

pytestmark = pytest.mark.aside
MTR = ["mtr", "-n", "-c", "200", "-i", "0.005", "-G", "1"]
COMMANDS = {
    "report": [*MTR, "--report"],
    "wide": [*MTR, "--report-wide"],
    "json": [*MTR, "--json"],
    "csv": [*MTR, "--csv"],
    "columns": [*MTR, "--report", "-o", "SDR AVM"],
    "traceroute": ["traceroute", "-n", "-q", "10", "-w", "0.3"],
    "ours": [WHYSTALL, "path", "-nj", "-c", "20"],
}
PASTES = {
    "windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "prompts": lambda text: f"root@node1:~# mtr -r store\n{text}root@node1:~# ".encode(),
    "ticket": lambda text: (
        "Here it is:\n\n{code}\n" + text.replace("\n", "\n    ") + "\n{code}\nThanks"
    ).encode(),
    "mail": lambda text: ("> " + text.replace(" ", "\u00a0").replace("\n", "\n>\n> ")).encode(),
}


def explain(*files, text=None):
    done = subprocess.run([WHYSTALL, "explain", "--json", *files], input=text, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def outputs():
    """All go through spine 3, whose link to leaf 2 loses 30%."""
    with Lab() as lab, concurrent.futures.ThreadPoolExecutor(4) as pool:
        leaf_spine = LeafSpine(lab)
        for leaf in [1, 3]:
            leaf_spine.use_spines(leaf, [3])
        leaf_spine.lose_down(3, 2, 30)
        runs = {name: (leaf_spine.client, *command, SERVER) for name, command in COMMANDS.items()}
        runs["from_3"] = (leaf_spine.hosts[3], *COMMANDS["csv"], SERVER)
        runs["to_4"] = (leaf_spine.client, *COMMANDS["wide"], host_address(4))
        runs["back"] = (leaf_spine.server, *COMMANDS["report"], host_address(1))
        leaf_spine.use_spines(2, [1])
        yield dict(zip(runs, pool.map(lambda one: one[0].run(*one[1:]), runs.values())))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_format_reads_alike_however_it_is_pasted(outputs, name):
    clean = explain("-", text=outputs[name].encode())
    (path,) = clean["reports"][0]["paths"]
    hops = path["hops"]
    assert [hop["address"] for hop in hops] == ["10.0.1.1", at_spine(3, 1), at_leaf(3, 2), SERVER]
    assert hops[0]["sent"] >= (10 if name == "traceroute" else 190) and hops[0]["loss_ratio"] == 0
    if name != "traceroute":  # ten probes may lose none
        assert 0.1 < hops[2]["loss_ratio"] < 0.5
        (finding,) = clean["findings"]
        assert [finding[key] for key in ["kind", "from", "to"]] == [
            "loss",
            at_spine(3, 1),
            at_leaf(3, 2),
        ]
    for paste in PASTES.values():
        assert explain("-", text=paste(outputs[name])) == clean


def test_reports_from_several_sources_share_a_link(outputs):
    together = explain("-", text="".join(outputs[n] for n in ["report", "from_3", "to_4"]).encode())
    (finding,) = together["findings"]
    assert finding["to"] == at_leaf(3, 2) and "2 of 3 reports" in finding["text"]


def test_mtr_in_both_directions_shows_the_asymmetry(outputs):
    together = explain("-", text=(outputs["report"] + outputs["back"]).encode())
    assert "asymmetric" in [finding["kind"] for finding in together["findings"]]


def test_a_file_over_the_limit_is_refused():
    done = subprocess.run([WHYSTALL, "explain", "/dev/zero"], capture_output=True, text=True)
    assert done.returncode == 2 and "larger than 4 MiB" in done.stderr


BRIEF_MTR = ["mtr", "-c", "20", "-i", "0.01", "-G", "0.2"]
MTR_MODES = ["--report", "--report-wide", "--csv", "--json", "--xml", "--raw", "--split"]
TRACEROUTE = ["traceroute", "-n", "-w", "0.3"]
EVERY_MODE = [
    *([*BRIEF_MTR, "-n", mode] for mode in MTR_MODES),
    *([*BRIEF_MTR, "-n", mode, "--udp", "--mpls"] for mode in MTR_MODES),
    *(
        [*TRACEROUTE, *flags.split()]
        for flags in ["", "-I", "-T", "-U", "-q1", "-e", "--back", "--mtu", "-T -O info"]
    ),
    ["tracepath", "-n"],
    ["tracepath", "-n", "-l", "100"],
]


def output_of(host, *command):
    """mtr --split waits for keys, and never ends if its input is closed."""
    keys, keyboard = os.pipe()
    with open(keys), open(keyboard, "w"):
        return run("timeout", "10", *host.prefix, *command, stdin=keys)


def live_screen(lab, host, target):
    terminal = Terminal(lab, columns=100)
    terminal.enter(*host.prefix, "mtr", "--curses", "-n", "-i", "0.05", target)
    terminal.expect(rf"^ 4\. {target} +\S+% +\d\d")
    terminal.press("p")  # or else the copy may catch it half drawn
    screen = terminal.screen()
    terminal.press("q")
    return screen


@pytest.mark.parametrize(
    "route",
    [
        ["10.0.1.1", at_spine(3, 1), at_leaf(3, 2), SERVER],
        ["fd00:1::1", "fd00:3:1::1", "fd00:3:2::2", "fd00:2::2"],
    ],
    ids=["ipv4", "ipv6"],
)
def test_every_mode_of_every_tool_gives_the_same_hops(lab, route):
    leaf_spine = LeafSpine(lab)
    leaf_spine.use_spines(1, [3])
    leaf_spine.leaves[1].shell("ip -6 route replace default via fd00:3:1::1")
    client, target = leaf_spine.client, route[-1]
    client.run(*TRACEROUTE, "-w", "3", target)  # the neighbours get to know each other
    texts = {" ".join(command): output_of(client, *command, target) for command in EVERY_MODE}
    texts["screen"] = live_screen(lab, client, target)
    for name, text in texts.items():
        (report,) = explain("-", text=text.encode())["reports"]
        (path,) = report["paths"]
        hops = [(hop["ttl"], hop["address"], hop["loss_ratio"]) for hop in path["hops"]]
        assert hops == [(ttl, address, 0) for ttl, address in enumerate(route, 1)], (name, text)
        assert path["reached"] and report["target"] == target, (name, text)
