"""Time namespaces, whose clocks are not the one that BPF programs read."""

import json

import pytest

from lab.agent import NO_DISCOVERY, Agent
from lab.neighbours import stall_and_truth
from lab.system import WHYSTALL, run


def with_clocks_ahead(seconds):
    return ["unshare", "--time", f"--monotonic={seconds}", f"--boottime={abs(seconds)}", "--fork"]


def diagnose(prefix, *flags):
    return json.loads(run(*prefix, WHYSTALL, "diagnose", "--json", *flags, timeout=20))


def assert_is_stalled(job, report):
    stall, truth = stall_and_truth(job, report)
    assert report["jobs"][0]["verdict"]["reason"] == "cpu_bound" and truth > 0.4
    assert stall == pytest.approx(truth, abs=0.04)


@pytest.mark.parametrize("offset", [pytest.param(86400, marks=pytest.mark.quick), -20])
def test_a_command_in_a_time_namespace_sees_the_stall(lab, offset):
    job = lab.job(workers=1, decode_ms=10)
    report = diagnose(with_clocks_ahead(offset), "--duration=2", *lab.selectors([job]))
    assert_is_stalled(job, report)


def test_an_agent_its_client_and_the_job_may_each_have_another_clock(lab):
    job = lab.job(workers=1, decode_ms=10, prefix=with_clocks_ahead(500))
    selector = f"--pid={job.trainers[0]}"
    agent = Agent(lab, NO_DISCOVERY, selector, prefix=with_clocks_ahead(86400))
    agent.wait_for(lambda s: s.select("verdict", reason="cpu_bound"), "the verdict")
    for window in ["--duration=2s", "--last=3s"]:
        assert_is_stalled(job, diagnose(with_clocks_ahead(-20), window, agent.flag, selector))
