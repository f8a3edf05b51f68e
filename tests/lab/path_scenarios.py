"""Faults in a leaf-spine network, against what `whystall path` and `explain` make of them."""

import json
import random
import time

from lab.leaf_spine import (
    LINUX_DEFAULT_LIMIT,
    LeafSpine,
    at_leaf,
    at_spine,
    host_address,
    spines_of,
    trace,
)
from lab.lab import Lab
from lab.system import WHYSTALL, run

SCENARIOS = {}
TARGET = host_address(2)
# Enough flows to take every spine, where a scenario depends on that.
ALL_SPINES = ["--flows", "64", "-c", "3"]


def scenario(function):
    SCENARIOS["path_" + function.__name__] = function
    return function


def problems(report):
    return [(f["kind"], f["from"], f["to"]) for f in report["findings"] if f["severity"] != "info"]


def harmless(report):
    assert problems(report) == [], report["findings"]
    return [(f["kind"], f["to"]) for f in report["findings"]]


class Trial(LeafSpine):
    """With `show`, it also prints the findings, their time, and what mtr makes of the fault."""

    def __init__(self, lab, show):
        super().__init__(lab)
        self.lab, self.show = lab, show

    def some_spine(self, other_than=None):
        """A spine that the default flows cross. They miss a given spine once in a hundred."""
        return random.choice(
            list(set(spines_of(trace(self.client, TARGET, "-c", "3"))) - {other_than})
        )

    def trace(self, *flags, source=1, target=2):
        start = time.monotonic()
        report = trace(self.hosts[source], host_address(target), *flags)
        seconds = time.monotonic() - start
        if self.show:
            self.say(f"path, {seconds:.0f} s", report)
            if not flags and (source, target) == (1, 2):
                self.show_mtr()
            assert seconds <= 30
        return report

    def save(self, report):
        file = self.lab.new_directory("report") / "report.json"
        file.write_text(json.dumps(report))
        return file

    def explain(self, *reports):
        together = json.loads(run(WHYSTALL, "explain", "--json", *map(self.save, reports)))
        if self.show:
            self.say("explain", together)
        return together

    def say(self, who, report):
        for line in [f"{f['severity']}: {f['text']}" for f in report["findings"]] or ["no fault"]:
            self.show(f"{who:12}{line}")

    def show_mtr(self):
        for name, flags in [("mtr", []), ("mtr --udp", ["--udp"])]:
            try:
                text = self.client.run("mtr", "-nj", "-c400", "-i0.01", "-G1", *flags, TARGET)
            except RuntimeError as error:
                self.show(f"{name:12}gave up: {str(error).splitlines()[-1]}")
                continue
            hubs = json.loads(text)["report"]["hubs"]
            rows = (f"{hub['host']} {hub['Loss%']:.1f}% {hub['Avg']:.1f} ms" for hub in hubs)
            self.show(f"{name:12}" + " | ".join(rows))


def expect_loss(report, link, percent):
    assert problems(report) == [("loss", *link)], report["findings"]
    finding = report["findings"][0]
    assert percent / 4 < 100 * finding["loss_ratio"] < percent * 2.5, finding
    assert finding["placed"] or percent < 2, finding


@scenario
def healthy(trial):
    """Nothing is wrong."""
    assert harmless(trial.trace()) == []


@scenario
def slight_loss(trial):
    """The link from a spine to the target's leaf loses 1%."""
    spine = trial.some_spine()
    trial.lose_down(spine, 2, 1)
    expect_loss(trial.trace(), (at_spine(spine, 1), at_leaf(spine, 2)), 1)


@scenario
def loss(trial):
    """That link loses 5%, and the first leaf limits its ICMP."""
    spine = trial.some_spine()
    trial.lose_down(spine, 2, 5)
    trial.leaves[1].shell(LINUX_DEFAULT_LIMIT)
    report = trial.trace()
    expect_loss(report, (at_spine(spine, 1), at_leaf(spine, 2)), 5)
    assert ("icmp_rate_limit", "10.0.1.1") in [(f["kind"], f["to"]) for f in report["findings"]]


@scenario
def uplink_loss(trial):
    """The link from the first leaf to a spine loses 5%, and the target limits its ICMP."""
    spine = trial.some_spine()
    trial.lose_up(1, spine, 5)
    trial.server.shell(LINUX_DEFAULT_LIMIT)
    expect_loss(trial.trace(), ("10.0.1.1", at_spine(spine, 1)), 5)


@scenario
def black_hole(trial):
    """A link into the target's leaf loses everything, and the target limits its ICMP."""
    spine = trial.some_spine()
    baseline = trial.save(trace(trial.client, TARGET, "-c", "3"))
    trial.lose_down(spine, 2, 100)
    trial.server.shell(LINUX_DEFAULT_LIMIT)
    assert problems(trial.trace()) == [("unreachable", at_spine(spine, 1), None)]
    assert problems(trial.trace("-c", "20", "--baseline", baseline)) == [
        ("unreachable", at_spine(spine, 1), at_leaf(spine, 2))
    ]


@scenario
def full_queue(trial):
    """Other traffic keeps that link's 20 ms queue full."""
    spine = trial.some_spine()
    trial.congest_down(spine, 2)
    time.sleep(1)
    found = problems(trial.trace())
    link = (at_spine(spine, 1), at_leaf(spine, 2))
    assert ("latency_step", *link) in found and {f[1:] for f in found} == {link}, found


def expect_loss_on_the_way_back(trial, spine):
    trial.lose_up(2, spine, 5)
    there = trial.trace()
    assert [kind for kind, *_ in problems(there)] == ["loss"], there["findings"]
    assert not there["findings"][0]["placed"] and "uncertain" in there["findings"][0]["text"]
    back = trial.trace("--flows", "32", source=2, target=1)
    expect_loss(trial.explain(there, back), ("10.0.2.1", at_spine(spine, 2)), 5)


@scenario
def return_loss(trial):
    """A link on the way back, which the target's answers take, loses 5%."""
    expect_loss_on_the_way_back(trial, trial.spine_of_answers(1, 2))


@scenario
def hidden_return_loss(trial):
    """A link on the way back, which only a switch's answers take, loses 5%."""
    expect_loss_on_the_way_back(trial, trial.some_spine(trial.spine_of_answers(1, 2)))


@scenario
def shared_link(trial):
    """Two of three sources reach their targets over one lossy link."""
    trial.lose_down(3, 2, 5)
    flags = ["--flows", "48", "--duration", "4s"]
    reports = [trial.trace(*flags, source=s, target=t) for s, t in [(1, 2), (3, 2), (1, 4)]]
    together = trial.explain(*reports)
    assert [(kind, to) for kind, _, to in problems(together)] == [("loss", at_leaf(3, 2))]
    assert "2 of 3 reports" in together["findings"][0]["text"]


@scenario
def route_change(trial):
    """A spine is drained after the baseline was saved."""
    spine = trial.some_spine()
    baseline = trial.save(trace(trial.client, TARGET, "-c", "20"))
    # Other source ports hash to other spines, which must not count as a change of route.
    assert (
        harmless(
            trial.trace(
                *ALL_SPINES,
                "-L",
                "50000",
                "--baseline",
                trial.save(trace(trial.client, TARGET, *ALL_SPINES)),
            )
        )
        == []
    )
    assert harmless(trial.trace("-c", "20", "--baseline", baseline)) == []
    trial.use_spines(1, {1, 2, 3, 4} - {spine})
    report = trial.trace("-c", "20", "--baseline", baseline)
    assert [kind for kind, *_ in problems(report)] == ["route_change"]
    assert f"no longer {at_spine(spine, 1)}" in report["findings"][0]["text"]


@scenario
def asymmetry(trial):
    """The way there takes spines 1 and 2, and the way back 3 and 4."""

    def both_ways():
        return trial.explain(trial.trace("-c", "3"), trial.trace("-c", "3", source=2, target=1))

    assert harmless(before := both_ways()) == [] and "are symmetric" in " ".join(before["notes"])
    trial.use_spines(1, [1, 2])
    trial.use_spines(2, [3, 4])
    assert [kind for kind, *_ in problems(both_ways())] == ["asymmetric"]


@scenario
def limited_router(trial):
    """The target's leaf answers 200 probes a second, out of 320."""
    trial.leaves[2].drop("output", "ip protocol icmp limit rate over 200/second")
    found = harmless(trial.trace())
    assert found and all(kind == "icmp_rate_limit" and to.endswith(".2.2") for kind, to in found)


@scenario
def limited_target(trial):
    """The target answers 280 probes a second, out of 320, which looks just like 12% loss."""
    trial.server.drop("output", "ip protocol icmp limit rate over 280/second")
    assert harmless(trial.trace()) == [("icmp_rate_limit", TARGET)]


@scenario
def all_limited(trial):
    """Every switch and host has Linux's default of one answer a second."""
    for device in [*trial.leaves.values(), *trial.spines.values(), trial.server]:
        device.shell(LINUX_DEFAULT_LIMIT)
    for flags in [["-c", "3"], []]:
        assert ("icmp_rate_limit", TARGET) in harmless(trial.trace(*flags))


@scenario
def loss_among_limits(trial):
    """With those limits everywhere, the link from a spine to the target's leaf loses 5%."""
    spine = random.choice(list(spines_of(trace(trial.client, TARGET, "--tcp", "-c", "3"))))
    for device in [*trial.leaves.values(), *trial.spines.values(), trial.server]:
        device.shell(LINUX_DEFAULT_LIMIT)
    trial.lose_down(spine, 2, 5)
    report = trial.trace("--tcp")
    assert [kind for kind, *_ in problems(report)] == ["loss"], report["findings"]
    assert at_spine(spine, 1) in report["findings"][0]["text"], report["findings"]


@scenario
def silent_hop(trial):
    """A spine never answers."""
    trial.spines[trial.some_spine()].drop("output", "ip protocol icmp")
    assert harmless(trial.trace()) == [("silent_hop", None)]


def run_scenario(name, show=None):
    with Lab() as lab:
        SCENARIOS[name](Trial(lab, show))
