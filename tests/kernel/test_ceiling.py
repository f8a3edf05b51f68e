"""What the agent leaves out under load, and what stays right meanwhile."""

import json
import time

import pytest

from bench.network import Wire
from kernel.test_block import REQUESTS, SECTORS, blank_image, fio_command
from lab.agent import NO_CEILING, NO_DISCOVERY, Agent, tracepoints
from lab.network import SERVER
from lab.storage import LoopDisk
from lab.system import WHYSTALL, end_family, run, wait_for
from lab.tight_loop import PORT, REPLY_BYTES, TightLoop

pytestmark = pytest.mark.alone

LOWEST = "cpu: {ceiling: 0.2%}"


def sheds(hooks):
    return lambda scrape: 0 < scrape.total("detail_ratio", hooks=hooks) < 1


def await_rest(agent, hook):
    wait_for(lambda: hook not in tracepoints(agent.process.pid), f"{hook} to rest", 30)


def job_seen_by(agent, seconds):
    report = json.loads(run(WHYSTALL, "diagnose", "--json", agent.flag, f"--duration={seconds}"))
    return report["jobs"][0], " ".join(spot["why"] for spot in report["blind_spots"])


@pytest.mark.quick
def test_a_loop_that_switches_too_fast_to_examine_keeps_its_totals(lab):
    loop = TightLoop(lab, step_us=200, gets=50)
    earlier = loop.reading()
    (job,) = lab.run_diagnose("--duration=3", f"--pid={loop.process.pid}").report["jobs"]
    assert job["stall_ratio"] == pytest.approx(loop.since(earlier).stall, abs=0.03)
    assert job["time"]["unexplained"] < 0.01
    assert job["verdict"]["reason"] == "cpu_bound"


@pytest.mark.parametrize("step_ms", [30, 170])
def test_the_stall_and_its_cause_outlast_the_schedulers_rests_and_all_comes_back(lab, step_ms):
    disk = lab.disk()
    job = lab.job(data=disk.data, step_ms=step_ms)
    disk.slow_down(read_ms=step_ms / 4)
    noise = TightLoop(lab, named=False)
    agent = Agent(lab, *lab.selectors([job]), config="cpu: {ceiling: 4%}")
    agent.wait_for(sheds("scheduler"), "the scheduler to rest")
    await_rest(agent, "sched_switch")

    start = time.time()
    seen, blind = job_seen_by(agent, 20)
    truth = job.truth(job.trainers[0], "next", start, time.time())
    print(f"a stall of {seen['stall_ratio']:.3f} for a true {truth:.3f}")
    assert truth > 0.2 and seen["stall_ratio"] == pytest.approx(truth, abs=0.03)
    assert seen["observed_seconds"] == pytest.approx(20, abs=2)
    assert (seen["verdict"]["reason"], seen["verdict"]["confidence"]) == ("slow_device", "medium")
    assert "ceiling of 4% of a core, the jobs' time was measured in only some ticks" in blind

    end_family(noise.process)
    agent.wait_for(lambda s: s.total("detail_ratio") == 5, "all detail")
    seen, blind = job_seen_by(agent, 3)
    assert "ceiling" not in blind and seen["verdict"]["reason"] == "slow_device"


def test_a_server_that_stops_during_a_rest_is_unresponsive(lab):
    store = lab.store()
    job = store.job(f"http://{SERVER}:8080")
    TightLoop(lab, gets=50, named=False)
    agent = Agent(lab, *lab.selectors([job]), config="{cpu: {ceiling: 3%}, verdict: {window: 3s}}")
    agent.wait_for(sheds("scheduler"), "the scheduler to rest")
    agent.wait_for(sheds("connections"), "the connections to rest")
    await_rest(agent, "tcp_probe")
    store.router.drop("forward", "tcp dport 8080")
    agent.wait_for(lambda s: s.select("verdict", reason="unresponsive"), "the verdict")


def test_a_peers_bytes_are_exact_while_its_hooks_rest(lab):
    loop = TightLoop(lab, gets=50)
    agent = Agent(lab, config="cpu: {ceiling: 4%}")
    agent.wait_for(sheds("connections"), "the connections to rest")

    def paused_totals():
        with loop.paused() as steps:
            time.sleep(2.5 * agent.scrape().total("tick_seconds"))
            series = {"peer": f"127.0.0.1:{PORT}", "direction": "receive"}
            return steps, agent.scrape().total("peer_bytes_total", **series)

    earlier = paused_totals()
    await_rest(agent, "tcp_probe")
    time.sleep(6)
    steps, received = (b - a for a, b in zip(earlier, paused_totals()))
    assert steps > 1000 and received == steps * 50 * REPLY_BYTES


def test_a_disks_totals_are_exact_while_its_hook_rests(lab):
    disk = LoopDisk(lab, blank_image(lab))
    time.sleep(0.3)  # udev, where there is one, reads a new device
    agent = Agent(lab, NO_DISCOVERY, config=LOWEST)
    before = [int(word) for word in (disk.sysfs / "stat").read_text().split()]
    load = lab.spawn(
        fio_command(disk, "--rw=randrw", "--iodepth=16", "--time_based", "--runtime=8")
    )
    await_rest(agent, "block_rq_complete")
    assert load.wait() == 0
    after = [int(word) for word in (disk.sysfs / "stat").read_text().split()]

    time.sleep(1 + agent.scrape().total("tick_seconds"))
    scrape = agent.scrape()
    for op, column in SECTORS.items():
        requests = after[REQUESTS[op]] - before[REQUESTS[op]]
        labels = {"device": disk.name, "op": op}
        # The kernel hides a few completions from the hook.
        assert scrape.total("block_requests_total", **labels) == pytest.approx(requests, rel=0.001)
        assert scrape.total("block_bytes_total", **labels) == pytest.approx(
            512 * (after[column] - before[column]), rel=0.001
        )


def test_busy_packets_are_timed_in_spells_until_a_job_stalls(lab):
    mount = lab.mount()
    job = lab.job(data=mount.path / "data")
    wire = Wire(lab, with_job=False)
    agent = Agent(lab, NO_CEILING, *lab.selectors([job]), config="verdict: {window: 2s}")
    wire.send_steadily(15_000)
    await_rest(agent, "netif_rx")

    def totals():
        scrape = agent.scrape()
        stage = {"netns": wire.server.netns, "stage": "socket"}
        timed = [scrape.total(f"net_latency_seconds_{part}", **stage) for part in ["count", "sum"]]
        return wire.server.counter("Tcp", "InSegs"), *timed

    earlier = totals()
    time.sleep(32)
    arrived, timed, seconds = (b - a for a, b in zip(earlier, totals()))
    print(f"{timed:.0f} of {arrived} packets, at {seconds / timed * 1e6:.0f} us each")
    assert timed == pytest.approx(arrived, rel=0.35)  # three to five spells stand for them
    assert seconds / timed < 0.001  # no packet has taken over an old stamp
    assert not agent.scrape().select("bursts_total", kind="dip", netns=wire.server.netns)

    mount.slow_down(read_ms=30)
    agent.wait_for(lambda s: s.select("verdict", cause="endpoint_saturation"), "the stall")
    for _ in range(10):
        assert "netif_rx" in tracepoints(agent.process.pid)
        time.sleep(0.3)
