"""Churn and many scrapers around one long job. Nothing in the agent may grow."""

import argparse
import concurrent.futures
import dataclasses
import itertools
import json
import threading
import time

from lab.agent import Agent
from lab.certificates import make_certificate
from lab.jobs import NAMED
from lab.lab import Lab
from lab.otlp import Receiver
from lab.scraping import Access, answers, fetch, hash_of
from lab.system import BUILD, enter_private_namespaces, run
from soak.churn import FORKS_PER_JOB, Churn
from soak.readings import HUNG_JOB, LONG_JOB, Readings

SCRAPERS = 50
JOBS_A_MINUTE = 5000 / 30


class Users:
    """Everything that people and programs ask of an agent."""

    def __init__(self, lab, minutes, *flags, **how):
        self.receiver, self.minutes = Receiver(lab), minutes
        certificate, web = make_certificate(lab), lab.directory / "web.yml"
        keys = {"cert_file": certificate, "key_file": certificate.with_suffix(".key")}
        sections = {"tls_server_config": keys, "basic_auth_users": {"soak": hash_of("right")}}
        web.write_text(json.dumps(sections, default=str))
        self.agent = Agent(
            lab,
            f"--web.config.file={web}",
            *flags,
            config=self.config(0),
            access=Access(certificate, login="soak:right"),
            **how,
        )
        self.command = lab.public_binary()
        self.scrapers = concurrent.futures.ThreadPoolExecutor(SCRAPERS)

    def config(self, number):
        """Whatever fills up has done so after a third of the run."""
        seconds = int(60 * self.minutes)
        settings = {
            "jobs": {"keep_finished": f"{seconds // 6}s"},
            "recorder": {"history": f"{max(60, seconds // 3)}s"},
            "otlp": {"endpoint": self.receiver.url, "interval": f"{10 + number % 2}s"},
            "probes": {"targets": ["127.0.0.1"], "rate": 20 + number % 2},
        }
        return json.dumps(settings)

    def scrape_all_at_once(self, _):
        def scrape(_):
            return fetch(self.agent.url("metrics"), 30, self.agent.access)

        for page in self.scrapers.map(scrape, range(SCRAPERS)):
            assert "whystall_build_info" in page

    def guess(self, number):
        wrong = dataclasses.replace(self.agent.access, login=f"soak:{number}")
        assert not answers(self.agent.url("metrics"), wrong)

    def reload(self, number):
        self.receiver.requests.clear()
        self.agent.reload(self.config(number))

    def ask(self, _):
        for question in [["summary"], ["diagnose", "--last=20s"], ["diagnose", "--duration=2s"]]:
            assert LONG_JOB in run(self.command, *question, f"--job={LONG_JOB}", self.agent.flag)


def repeat(seconds, periods, each_step):
    """Starts every task once in each of its periods, and returns how often. A failure ends all."""
    rounds, start = {task: [] for task in periods}, time.monotonic()
    with concurrent.futures.ThreadPoolExecutor(64) as pool:
        failed = threading.Event()
        while (passed := time.monotonic() - start) < seconds and not failed.is_set():
            for task, period in periods.items():
                if len(rounds[task]) <= passed / period:
                    rounds[task].append(pool.submit(task, len(rounds[task])))
                    rounds[task][-1].add_done_callback(lambda f: f.exception() and failed.set())
            each_step(passed)
            time.sleep(0.05)
    for future in itertools.chain(*rounds.values()):
        future.result()
    return {task: len(futures) for task, futures in rounds.items()}


def soak(lab, minutes, looks_for_races):
    lab.gpu()
    disk, frozen, churn = lab.disk(), lab.mount(), Churn(lab)
    disk.slow_down(read_ms=12)
    job = lab.job(data=disk.data, name_hex=NAMED, cgroup=lab.cgroup("slurm/uid_0/job_1"))
    lab.job(data=frozen.path / "data", name_hex=NAMED, cgroup=lab.cgroup("slurm/uid_0/job_2"))
    lab.job(name_hex=NAMED, copy="pageable", cgroup=lab.cgroup("slurm/uid_0/job_3"))
    how = {"program": lab.public_binary()}
    if looks_for_races:  # the sanitizer cannot live with every layout of addresses
        how = {"program": BUILD / "races/whystall", "prefix": ["setarch", "-R"]}
    users = Users(lab, minutes, churn.cards.flag, "--collector.cuda", **how)
    users.agent.wait_for(lambda s: s.select("verdict", workload=HUNG_JOB), "the jobs")
    frozen.freeze()
    users.agent.wait_for(lambda s: s.select("verdict", reason="unresponsive"), "the hang")

    readings = Readings(users.agent)

    def read_when_due(passed):
        if len(readings.all) <= passed / 5:
            readings.take()

    periods = {
        readings.glance: 0.05,
        churn.run_job: 60 / JOBS_A_MINUTE,
        churn.use_disk: 3,
        churn.use_veth: 3,
        churn.replace_card: 20,
        users.scrape_all_at_once: 5,
        users.guess: 2,
        users.reload: 60,
        users.ask: 20,
    }
    counts = repeat(60 * minutes, periods, read_when_due)
    jobs = counts[churn.run_job]
    print(
        f"In {minutes:g} minutes: {jobs * FORKS_PER_JOB} processes in {jobs} cgroups,",
        f"{counts[churn.use_disk]} disks, {counts[churn.use_veth]} veths,",
        f"{counts[users.scrape_all_at_once] * SCRAPERS} scrapes, {counts[users.reload]} reloads",
    )
    print("Named in the metrics:", {label: len(seen) for label, seen in readings.seen.items()})
    lost, skipped = (readings.last.total(f"events_{how}_total") for how in ["lost", "skipped"])
    print(f"Events lost: {lost:.0f}, of which the kernel skipped {skipped:.0f}")
    if min(map(len, readings.seen.values())) < 3 * minutes:
        readings.problems.add("the agent saw little of the churn")
    readings.check_long_job(job)
    if not looks_for_races:
        readings.check_flat()
        if lost > skipped:
            readings.problems.add("the agent lost events")
    users.agent.process.terminate()
    if status := users.agent.process.wait(60):  # 66 after a race
        readings.problems.add(f"the agent exited with {status}")
    assert not readings.problems, "; ".join(sorted(readings.problems))


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, help="from 3 to 600; 30, or 3 with --races")
    parser.add_argument("--races", action="store_true", help="under ThreadSanitizer")
    options = parser.parse_args()
    minutes = options.minutes or (3 if options.races else 30)
    if not 3 <= minutes <= 600:
        parser.error("--minutes is not from 3 to 600")
    enter_private_namespaces()
    with Lab() as lab:
        soak(lab, minutes, options.races)
    print("All is well.")


if __name__ == "__main__":
    main()
