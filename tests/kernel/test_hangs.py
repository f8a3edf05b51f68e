"""A job that hangs under a running agent."""

import json
import subprocess
import time

import pytest

from lab.agent import Agent
from lab.jobs import NAMED
from lab.scraping import LABEL
from lab.system import WHYSTALL, wait_for

pytestmark = [pytest.mark.alone, pytest.mark.quick]
STEP_MS, HANGS_AT_STEP, NAMED_WITHIN_SECONDS = 40, 200, 10
FUNCTIONS = ["take_inherited_lock", "__enter__", "__iter__", "endless", "locks.py"]


def count_steps(agent):
    """The count just after a tick, and the time then."""
    before = agent.scrape().total("steps_total")
    wait_for(lambda: agent.scrape().total("steps_total") > before, "steps to be counted", 5)
    return agent.scrape().total("steps_total"), time.time()


def test_steps_are_counted_until_a_hang_which_is_named_and_saved(lab):
    agent = Agent(lab, config="recorder: {after: 1s}")
    job = lab.job(name_hex=NAMED, step_ms=STEP_MS, lock="inherited", at_step=HANGS_AT_STEP)
    first, start = count_steps(agent)
    time.sleep(2.5)
    last, end = count_steps(agent)
    steps = job.clock(job.trainers[0]).steps(start, end)
    assert last - first == pytest.approx(len(steps), rel=0.1)
    assert not agent.scrape().total("verdict", cause="hang") and agent.incidents() == []

    job.await_standstill()
    deadline = job.last_progress() + NAMED_WITHIN_SECONDS
    wait_for(
        lambda: agent.scrape().total("verdict", cause="hang", reason="in_loader"),
        "the hang",
        deadline - time.time(),
    )
    at_the_hang = agent.scrape()
    labels = str(LABEL.findall(at_the_hang.text))
    assert not [name for name in FUNCTIONS if name in labels]

    command = [WHYSTALL, "diagnose", "--json", "--check", "--last=10s", agent.flag]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert checked.returncode == 4, checked.stderr
    [found] = json.loads(checked.stdout)["jobs"]
    hang = found["verdict"]["hang"]
    assert hang["since_unix_seconds"] == pytest.approx(job.last_progress(), abs=1.1)
    assert FUNCTIONS[0] in str(hang["threads"])

    def saved_hangs():
        return [incident for incident in agent.incidents() if incident["cause"] == "hang"]

    [incident] = wait_for(saved_hangs, "an incident", 5)
    [replayed] = lab.replay(incident["file"])["jobs"]
    assert (replayed["verdict"]["cause"], replayed["verdict"]["reason"]) == ("hang", "in_loader")
    assert agent.scrape().total("steps_total") == at_the_hang.total("steps_total")
