"""SIGHUP."""

import json
import os
import pathlib
import signal
import time

import pytest

from lab.agent import NO_COLLECTORS, NO_DISCOVERY, Agent
from lab.certificates import make_certificate
from lab.jobs import NAMED
from lab.network import Host
from lab.otlp import Receiver
from lab.scraping import Access, Served, answers, hash_of
from lab.switches import PASSWORD, SERVER_NAME, USERNAME, WHYSTALL_GNMI, Switches, cabled_host
from lab.system import run, wait_for, with_etc

SUCCEEDED = "config_last_reload_successful"


def test_new_settings_take_effect_and_a_bad_file_keeps_them(lab):
    cgroup = lab.cgroup("slurm/uid_0/job_1")
    lab.job(cgroup=cgroup, nap_ms=25)
    agent = Agent(lab, NO_DISCOVERY)
    assert not agent.scrape().select("workload_info")
    jobs = f"jobs: {{cgroups: ['{cgroup.cpu}']}}\n"
    agent.reload(jobs)
    first = agent.wait_for(lambda s: s.select("verdict", cause="unknown"), "the stall")

    lenient = "verdict: {threshold: 0.95}\n"
    agent.reload(jobs + lenient)
    agent.wait_for(lambda s: s.select("verdict", cause="healthy"), "the new threshold")
    for bad in ["verdict: [", "web: {config_file: /no/such}", "mesh: {peers_file: /no/list}"]:
        agent.reload(bad)
        kept = agent.wait_for(lambda s: s.total(SUCCEEDED) == 0, "the failure")
        later = kept.total("trainer_seconds_total") + 0.5
        scrape = agent.wait_for(lambda s: s.total("trainer_seconds_total") > later, "a sample")
        assert scrape.select("verdict", cause="healthy") and not scrape.fallen_since(first)
        agent.reload(jobs + lenient + "collectors: {block: false}")
        agent.wait_for(lambda s: s.total(SUCCEEDED) == 1, "the success")
    log = (lab.directory / "log").read_text()
    assert "the earlier settings still hold" in log and "/no/such" in log
    assert "collectors.block has changed, which takes a restart" in log


def test_a_cgroup_that_leaves_the_list_takes_only_its_own_job_along(lab):
    cgroups = {number: lab.cgroup(f"slurm/uid_0/job_{number}") for number in range(1, 6)}
    jobs = {
        number: lab.job(cgroup=cgroup, nap_ms=25, **({"name_hex": NAMED} if number == 3 else {}))
        for number, cgroup in cgroups.items()
    }

    def listing(*numbers):
        return json.dumps({"jobs": {"cgroups": [str(cgroups[n].cpu) for n in numbers]}})

    def seconds(scrape, number):
        return scrape.total("trainer_seconds_total", workload=f"slurm/{number}")

    def three_seconds_after(earlier):
        return agent.wait_for(lambda s: seconds(s, 2) > seconds(earlier, 2) + 3, "some time")

    agent = Agent(lab, f"--pid={jobs[4].trainers[0]}", "--job=5", config=listing(*cgroups))
    before = agent.wait_for(lambda s: all(seconds(s, n) for n in cgroups), "every job")
    agent.reload(listing(2))
    first = three_seconds_after(before)
    second = three_seconds_after(first)
    assert seconds(second, 1) == seconds(first, 1)
    for kept in (3, 4, 5):
        assert seconds(second, kept) > seconds(first, kept) + 2
    assert not second.fallen_since(before)

    agent.reload(listing(1, 2))
    agent.wait_for(lambda s: seconds(s, 1) > seconds(second, 1) + 1, "the job's return")


@pytest.mark.aside
def test_a_file_or_a_name_service_that_hangs_holds_up_no_sampling(lab):
    groups, pipe = lab.new_directory("etc") / "group", lab.directory / "pipe"
    groups.write_text("sre:x:4242:" + ",".join(f"user{number}" for number in range(5000)) + "\n")
    os.mkfifo(pipe)
    agent = Agent(lab, *NO_COLLECTORS, "--control.group=sre", prefix=with_etc(groups.parent))

    def await_failure(what):
        wait_for(lambda: f"{what} does not answer" in (lab.directory / "log").read_text(), what)
        later = agent.wait_for(lambda s: s.total(SUCCEEDED) == 0, what).total("history_seconds")
        agent.wait_for(lambda s: s.total("history_seconds") > later, "another sample")

    agent.reload(f"web: {{config_file: {pipe}}}")
    await_failure("a file named under web or otlp")
    agent.reload("")
    agent.wait_for(lambda s: s.total(SUCCEEDED) == 1, "the success")
    for path, what in [("/etc/group", "group 'sre'"), (agent.config, "the file of settings")]:
        run("nsenter", "-m", "-t", agent.process.pid, "mount", "--bind", pipe, path)
        agent.reload("")
        await_failure(what)
    agent.process.terminate()
    assert agent.process.wait(10) == 0


@pytest.mark.aside
@pytest.mark.quick
def test_what_a_reload_has_checked_is_what_is_used(lab):
    """Each file is a pipe that is filled once, so a second read of it would hang."""
    certificate = make_certificate(lab)
    pair = certificate.read_text() + certificate.with_suffix(".key").read_text()
    receiver, folder = Receiver(lab, certificate), lab.new_directory("once")
    web = {
        "tls_server_config": {"cert_file": "server", "key_file": "server"},
        "basic_auth_users": {"user": hash_of("secret")},
    }
    texts = {"web": json.dumps(web), "server": pair, "client": pair, "peers": "127.0.0.[1-3]"}
    agent = Agent(lab, *NO_COLLECTORS)
    for name, text in texts.items():
        os.mkfifo(folder / name)
        lab.spawn(["sh", "-c", 'printf %s "$1" > "$0"', folder / name, text])
    client = {f"{kind}_file": folder / "client" for kind in ["ca", "cert", "key"]}
    config = {
        "web": {"config_file": folder / "web"},
        "otlp": {"endpoint": receiver.url, "interval": "100ms", **client},
        "mesh": {"peers_file": folder / "peers", "self": "127.0.0.1"},
    }
    agent.reload(json.dumps(config, default=str))
    agent.access = Access(certificate, login="user:secret")
    wait_for(lambda: answers(agent.url("metrics"), agent.access), "the new door", 10)
    wait_for(lambda: receiver.requests, "a push", 10)
    agent.wait_for(lambda s: s.total("mesh_listed_peers") == 3, "the list")
    agent.process.terminate()
    assert agent.process.wait(5) == 0


@pytest.mark.aside
def test_files_that_hang_in_a_running_agent_hold_up_neither_scrapes_nor_its_end(lab):
    (lab.dataset / "peers").write_text("127.0.0.[1-2]")
    (lab.dataset / "web").write_text("")
    mount = lab.mount()
    config = f"mesh: {{peers_file: {mount.path}/peers}}\nweb: {{config_file: {mount.path}/web}}"
    agent = Agent(lab, *NO_COLLECTORS, config=config)
    mount.freeze()
    log, threads = lab.directory / "log", pathlib.Path(f"/proc/{agent.process.pid}/task")
    for _ in range(100):  # for longer than the mesh takes to look at its list again
        agent.process.send_signal(signal.SIGHUP)
        began = time.monotonic()
        assert agent.scrape().total("snapshot_age_seconds") < 1.5
        assert time.monotonic() - began < 1
        time.sleep(0.25)
    assert "serving as before" in log.read_text() and "reads still hang" in log.read_text()
    assert len(list(threads.iterdir())) < 25
    agent.process.terminate()
    assert agent.process.wait(3) == 0


@pytest.mark.aside
def test_the_exporter_waits_for_no_file(lab):
    targets = Switches(lab, {"leaf1": cabled_host(lab)})
    (lab.dataset / "password").write_text(PASSWORD)
    mount = lab.mount()
    exporter = Served(lab)
    switch = {
        "name": "leaf1",
        "address": targets.addresses["leaf1"],
        "username": USERNAME,
        "password_file": mount.path / "password",
        "tls": {"ca_file": targets.certificate, "server_name": SERVER_NAME},
        "max_backoff": "2s",
    }
    exporter.config.write_text(json.dumps({"switches": [switch]}, default=str))
    exporter.start([WHYSTALL_GNMI])
    exporter.wait_for(lambda s: s.total("switch_up") == 1, "the switch")
    mount.freeze()
    exporter.process.send_signal(signal.SIGHUP)
    exporter.wait_for(lambda s: s.total(SUCCEEDED) == 0, "the failure")
    assert "password_file of switch 'leaf1' does not answer" in (lab.directory / "log").read_text()
    for fault, up in [("down", 0), (None, 1)]:
        targets.set_fault("leaf1", fault)
        exporter.wait_for(lambda s: s.total("switch_up") == up, f"the switch to be {up}")
    exporter.process.terminate()
    assert exporter.process.wait(5) == 0


@pytest.mark.aside
def test_an_export_takes_a_renewed_certificate_without_a_reload(lab):
    old, new = make_certificate(lab), make_certificate(lab)
    receiver = Receiver(lab, new)
    files = {"ca_file": new, "cert_file": old, "key_file": old.with_suffix(".key")}
    otlp = {"endpoint": receiver.url, "interval": "100ms", **files}
    agent = Agent(lab, *NO_COLLECTORS, config=json.dumps({"otlp": otlp}, default=str))
    agent.wait_for(lambda s: s.total("otlp_requests_total"), "an attempt")
    assert not receiver.requests
    for suffix in [".pem", ".key"]:
        old.with_suffix(suffix).write_text(new.with_suffix(suffix).read_text())
    wait_for(lambda: receiver.requests, "a push", 20)


@pytest.mark.aside
@pytest.mark.quick
def test_pushing_and_tracing_start_and_stop(lab):
    agent, receiver = Agent(lab, *NO_COLLECTORS), Receiver(lab)
    agent.reload(
        f"otlp: {{endpoint: '{receiver.url}', interval: 200ms}}\nprobes: {{targets: [127.0.0.1]}}"
    )
    wait_for(lambda: receiver.requests, "a push")
    before = agent.wait_for(lambda s: s.total("path_up") == 1, "the trace")
    agent.reload("")
    stopped = agent.wait_for(lambda s: not s.select("path_up"), "the trace to end")
    pushes, history = len(receiver.requests), stopped.total("history_seconds")
    agent.wait_for(lambda s: s.total("history_seconds") > history + 1.5, "some time")
    assert len(receiver.requests) == pushes and not stopped.fallen_since(before)


@pytest.mark.aside
def test_an_export_that_variables_ask_for_outlives_a_bad_file(lab):
    receiver = Receiver(lab)
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    agent = Agent(lab, *NO_COLLECTORS, config="otlp: {interval: 200ms}", variables=variables)
    agent.reload("otlp: {headers_file: /no/such}")
    agent.wait_for(lambda s: s.total(SUCCEEDED) == 0, "the failure")
    receiver.requests.clear()
    wait_for(lambda: len(receiver.requests) > 2, "more pushes", 10)


@pytest.mark.aside
def test_a_mesh_that_hangs_on_its_list_holds_up_no_reload(lab):
    (lab.dataset / "peers").write_text("127.0.0.[1-2]")
    mount = lab.mount()
    agent = Agent(lab, *NO_COLLECTORS, config=f"mesh: {{peers_file: {mount.path}/peers}}")
    mount.freeze()
    threads = pathlib.Path(f"/proc/{agent.process.pid}/task")
    wait_for(lambda: any("fuse" in x.read_text() for x in threads.glob("*/stack")), "the hang")
    agent.reload("probes: {targets: [127.0.0.1]}")
    history = agent.scrape().total("history_seconds")
    agent.wait_for(lambda s: s.total("history_seconds") > history + 2, "more samples")
    mount.recover()
    agent.wait_for(lambda s: s.total("path_up") == 1, "the trace")


@pytest.mark.aside
def test_the_exporter_takes_new_switches_and_a_password(lab):
    host = Host(lab)
    host.shell("ip link add swp1 type veth peer name swp2")
    targets = Switches(lab, {"leaf1": host, "leaf2": host})
    exporter = targets.exporter()

    def await_switches(*names):
        expected = [({"switch": name}, 1) for name in names]
        return exporter.wait_for(lambda s: s.select("switch_up") == expected, f"{names}")

    await_switches("leaf1", "leaf2")
    defaults, switches = exporter.config.read_text().splitlines()
    exporter.reload("switches: [{name: leaf3}]")
    exporter.wait_for(lambda s: s.total(SUCCEEDED) == 0, "the failure")
    targets.set_fault("leaf2", "down")
    exporter.wait_for(lambda s: s.total("switch_reconnects_total"), "an attempt")
    targets.set_fault("leaf2", None)
    before = await_switches("leaf1", "leaf2")

    web = exporter.home / "web.yml"
    web.write_text(f"basic_auth_users:\n  user: {hash_of('secret')}\n")
    second = json.dumps(json.loads(switches.partition(":")[2])[1:])
    exporter.reload(f"{defaults}\nswitches: {second}\nweb: {{config_file: {web}}}")
    wait_for(lambda: not answers(exporter.url("metrics")), "the door to close")
    exporter.access = Access(login="user:secret")
    assert not await_switches("leaf2").fallen_since(before)
