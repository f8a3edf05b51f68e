"""Lustre and GPFS under a running agent, which reads their clients only once a job waits."""

import time

import pytest

from lab.agent import Agent
from lab.jobs import NAMED
from lab.parallel import Gpfs, Lustre

pytestmark = pytest.mark.alone


def watch(lab, client, config=""):
    job = client.job(name_hex=NAMED)
    flags = [flag for flag in client.flags if not flag.startswith("--config.file")]
    agent = Agent(lab, *flags, config=config)
    agent.wait_for(lambda s: s.select("verdict", cause="healthy"), "a healthy verdict")
    return job, agent


def worst_of_last_seconds(lab, job, agent):
    time.sleep(3)
    report = lab.run_diagnose("--last=3s", agent.flag, *lab.selectors([job])).report
    return report["jobs"][0]["verdict"]


def test_a_slow_ost_and_then_its_recovery_are_named(lab):
    lustre = Lustre(lab, "2.15")
    job, agent = watch(lab, lustre)
    lustre.osts[3].delay_us = 80_000
    agent.wait_for(lambda s: s.select("verdict", reason="slow_server"), "the slow OST")
    verdict = worst_of_last_seconds(lab, job, agent)
    assert (verdict["reason"], verdict["subject"]) == ("slow_server", "scratch-OST0003")

    lustre.osts[3].is_down = 1
    agent.wait_for(lambda s: s.select("verdict", reason="recovery"), "its recovery")


def test_the_network_of_gpfs_is_told_from_its_servers(lab):
    gpfs = Gpfs(lab)
    job, agent = watch(lab, gpfs, (gpfs.home / "config").read_text())
    for server in gpfs.osts:
        server.delay_us = 25_000
    agent.wait_for(lambda s: s.select("verdict", reason="slow_server"), "the slow servers")
    assert worst_of_last_seconds(lab, job, agent)["reason"] == "slow_server"

    gpfs.network_ms = 24.5
    agent.wait_for(lambda s: s.select("verdict", reason="queueing"), "the network")
