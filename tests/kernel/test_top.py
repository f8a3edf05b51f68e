"""top, in a real terminal."""

import os
import re
import signal
import time

import pytest

from lab.agent import Agent
from lab.system import ROOT, WHYSTALL, descendants, run, wait_for
from lab.terminal import Terminal

SAMPLE = ROOT / "tests/data/recordings-v1/io_limit.wsr"


@pytest.fixture
def two_jobs(lab):
    disk = lab.disk()
    lab.job(step_ms=80, cgroup=lab.cgroup("slurm/uid_0/job_1"))
    starved = lab.job(data=disk.data, cgroup=lab.cgroup("slurm/uid_0/job_2"))
    disk.slow_down(read_ms=12)
    return disk, f"--cgroup={starved.cgroup.cpu.parent}"


def test_it_is_driven_through_every_page(lab, two_jobs):
    disk, selector = two_jobs
    terminal = Terminal(lab)
    before = terminal.modes()
    terminal.enter(WHYSTALL, "top", selector)
    terminal.expect(
        rf"^> slurm/2 +\d\d% █+·+ +[▃-█]{{2,}} slow_device {disk.name} *\n  slurm/1 .* healthy"
    )
    terminal.expect(r"^CODE .*read.*\nFIX .*faster disk.*\nCAUSE ")
    terminal.expect(r"^CAUSE  endpoint saturation \(slow_device\)")
    assert "\x1b[31m█" in terminal.screen("-e") and terminal.modes() != before

    terminal.press("s")
    terminal.expect(r"slurm/1 .*\n. slurm/2")
    terminal.press("/", "slow", "Enter")
    terminal.expect(r"VERDICT *\n> slurm/2 .*\n +█ endpoint")
    terminal.press("s", "s", "Enter")
    terminal.expect(r"\[2 Ranks\][\s\S]*^PID \d+ +\d\d% █.*(\n  worker \d+ .*%){2}")
    terminal.press("Tab")
    terminal.expect(r"\[3 Mounts\][\s\S]*^> \S+ +read +\d+ +\d\d ms")
    terminal.press("4")
    terminal.expect(
        rf"^{disk.name} read: \d+% busy.*\n.*HISTOGRAM.*HEAT MAP[\s\S]*ms █+.*│ +[░-▓█]"
    )
    for key, words in [
        ("5", "No wait for a TCP peer"),
        ("6", r"\[6 Network"),
        ("7", "BLIND  rdma"),
        ("8", "BLIND  gpu"),
        ("1", "^  endpoint +█"),
        ("?", "^KEYS"),
        ("x", "^  endpoint +█"),
        ("Escape", "Enter open"),
    ]:
        terminal.press(key)
        terminal.expect(words)

    terminal.press("Space")
    clock = terminal.expect(r"PAUSED .* (\S+) UTC")[1]
    time.sleep(2.2)
    assert clock in terminal.screen()
    for columns, rows in [(132, 40), (50, 10), (80, 24)]:
        terminal.resize(columns, rows)
        terminal.expect(rf"\A(?=.{{{columns}}}\n).*UTC.*\n(.*\n){{{rows - 2}}}/slow  \? help.*\n\Z")
    terminal.press("Space")
    terminal.expect(rf"\Awhystall (?!PAUSED|.*{clock})")

    terminal.press("q")
    wait_for(lambda: terminal.modes() == before, "the terminal to be as it was", 10)


def test_through_the_agent_with_no_colour_or_utf8_and_with_no_terminal(lab, two_jobs):
    disk, selector = two_jobs
    agent = Agent(lab)
    terminal = Terminal(lab)
    terminal.enter("env", "LC_ALL=C", "NO_COLOR=1", WHYSTALL, "top", agent.flag, selector)
    terminal.expect(
        rf"through the agent[\s\S]*^> slurm/2 +\d\d% E+\.+ +[-=+*%#]+ slow_device {disk.name}"
    )
    assert terminal.screen("-e").isascii() and "\x1b" not in terminal.screen("-e")

    for flags in [[agent.flag], []]:
        plain = run(WHYSTALL, "top", "--duration=3", selector, *flags)
        assert "\x1b" not in plain
        assert 2 <= len(re.findall(r"UTC, last .*\n  JOB.*\n  slurm/2 .* slow_device", plain)) <= 5


@pytest.mark.quick
def test_a_recording_is_played_and_sought(lab):
    long = lab.directory / "long.wsr"
    run(ROOT / "build/recording", "repeat", SAMPLE, 300, long)
    terminal = Terminal(lab)
    terminal.enter(WHYSTALL, "top", "--from", long)
    terminal.expect(r"whystall 0:0[2-9] of [\s\S]* io_limit")
    terminal.press("Space", "Home")
    for keys, position in [
        ([], "0:01"),
        (["}", "]", "Right", "."], "11:12"),
        (["["], "10:12"),
        (["End"], r"(\S+) of \1,"),
    ]:
        terminal.press(*keys)
        terminal.expect(rf"PAUSED {position}[\s\S]* io_limit")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGSEGV"])
def test_the_terminal_is_restored_after_a_signal(lab, name):
    terminal = Terminal(lab)
    before = terminal.modes()
    terminal.enter("prlimit", "--core=0", WHYSTALL, "top", "--from", SAMPLE)
    terminal.expect("io_limit.*\n +█ endpoint")
    [top] = descendants(int(terminal.fact("pane_pid")))
    os.kill(top, getattr(signal, name))
    wait_for(lambda: terminal.modes() == before, "the terminal to be as it was", 10)
