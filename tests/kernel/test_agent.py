import signal
import time

import pytest

from lab.agent import Agent, tracepoints
from lab.jobs import NAMED, STACKS, torch_stacks
from lab.prometheus import Prometheus
from lab.system import run, wait_for

MEAN_STALL = (
    "sum by (workload) (rate(whystall_stall_seconds_total[{0}])) / "
    "sum by (workload) (rate(whystall_trainer_seconds_total[{0}]))"
)
WORST_STALL = "max by (workload) (rate(whystall_rank_stall_seconds_total[{0}]))"


def check_with_promtool(lab, scrape):
    file = lab.directory / "scrape"
    file.write_text(scrape.text)
    assert run("sh", "-c", 'promtool check metrics <"$0" 2>&1', file) == ""


def test_prometheus_agrees_with_diagnose(lab):
    lab.stack = STACKS["debian"]
    cgroup = lab.cgroup("slurm/uid_0/job_4711")
    agent = Agent(lab, config=f"jobs:\n  cgroups: ['{cgroup.cpu}']\n")
    query = Prometheus(lab, agent).query
    disk = lab.disk()
    job = lab.job(data=disk.data, cgroup=cgroup)
    disk.slow_down(read_ms=12)
    wait_for(lambda: query("whystall_trainer_seconds_total").get("slurm/4711"), "a first scrape")
    time.sleep(3)

    found = lab.diagnose(job, seconds=20)["jobs"][0]
    for expression in [MEAN_STALL, WORST_STALL]:
        theirs = query(expression.format("20s"))["slurm/4711"]
        print(f"Prometheus {theirs:.3f}, diagnose {found['stall_ratio']:.3f}")
        assert theirs == pytest.approx(found["stall_ratio"], abs=0.05)
    assert query('whystall_verdict{reason="slow_device"}') == {"slurm/4711": 1}
    assert query('whystall_workload_info{hpc_job="4711"}') == {"slurm/4711": 1}
    assert query(f'whystall_source_stall_seconds_total{{source="{disk.name}"}}')["slurm/4711"] > 5
    in_device = f'device="{disk.name}",stage="device",op="read"'
    for histogram in [
        f"whystall_block_latency_seconds_bucket{{{in_device}}}",
        f'whystall_fs_wait_seconds_bucket{{mountpoint="{disk.path}",op="read"}}',
    ]:
        assert 0.015 < query(f"histogram_quantile(0.5, rate({histogram}[10s]))")[None] < 0.064
    check_with_promtool(lab, agent.scrape())


@pytest.mark.quick
def test_a_job_is_followed_from_start_to_expiry(lab):
    agent = Agent(lab, config="jobs: {keep_finished: 3s}")
    wait_for(lambda: "sched_switch" not in tracepoints(agent.process.pid), "idle hooks to go")
    job = lab.job(name_hex=NAMED, decode_ms=15, epoch_batches=6, environment={"SLURM_JOB_ID": 7})
    history = [agent.wait_for(lambda s: s.select("verdict", workload="slurm/7"), "a verdict")]
    assert "sched_switch" in tracepoints(agent.process.pid)
    assert not [name for name in tracepoints(agent.process.pid) if name.startswith("sys_")]
    for _ in range(20):
        time.sleep(0.2)
        history.append(agent.scrape())

    job.stop()
    history.append(agent.wait_for(lambda s: not s.select("verdict"), "the verdict to go"))
    assert history[-1].total("stall_seconds_total", workload="slurm/7") > 1
    for earlier, later in zip(history, history[1:]):
        assert not later.fallen_since(earlier)
    agent.wait_for(lambda s: "slurm/7" not in s.text, "the series to expire")
    wait_for(lambda: "sched_switch" not in tracepoints(agent.process.pid), "idle hooks to go")


@pytest.mark.parametrize("stack", torch_stacks())
def test_pytorch_is_found_when_it_starts_after_the_agent(lab, stack):
    lab.stack = STACKS[stack]
    agent = Agent(lab)
    mount = lab.mount()
    mount.slow_down(read_ms=25)
    # A current PyTorch is found by its threads' names, and Debian's only by its open GPU.
    gpu = not lab.stack.modern and lab.gpu_stand_in()
    job = lab.job(data=mount.path / "data", start_method="forkserver", hold=gpu)
    scrape = agent.wait_for(lambda s: s.select("verdict", reason="slow_filesystem"), "the verdict")
    assert [labels for labels, _ in scrape.select("rank_stall_seconds_total")] == [
        {"workload": f"process/{job.trainers[0]}", "rank": "0"}
    ]


def test_a_frozen_mount_shows_and_does_not_block_the_agent(lab):
    mount = lab.mount()
    lab.job(data=mount.path / "data", name_hex=NAMED)
    agent = Agent(lab)
    agent.wait_for(lambda s: s.select("verdict", cause="healthy"), "a healthy verdict")
    mount.freeze()
    first = agent.wait_for(lambda s: s.select("verdict", reason="unresponsive"), "the hang")
    time.sleep(3)
    later = agent.scrape()
    assert later.total("stall_seconds_total") - first.total("stall_seconds_total") > 1.5
    assert later.total("snapshot_age_seconds") < 3
    agent.process.send_signal(signal.SIGTERM)
    assert agent.process.wait(timeout=10) == 0


@pytest.mark.guest_too
def test_each_kind_of_file_wait_has_its_own_series(lab):
    disk = lab.disk()
    mount = lab.mount("cached")
    disk.slow_down(read_ms=5, write_ms=5)
    mount.slow_down(getattr_ms=5)
    script = f"""
import mmap, os, time
time.sleep(2)
data = os.open("{disk.data}", os.O_RDONLY)
mapping = mmap.mmap(data, 0, prot=mmap.PROT_READ)
out = os.open("{disk.path}/out", os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
while True:
    os.stat("{mount.path}/data")
    mapping[1 << 24]
    os.pread(data, 4096, 1 << 25)
    os.pwrite(out, mmap.mmap(-1, 4096), 0)
    os.fsync(out)
    mapping.madvise(mmap.MADV_DONTNEED)
    os.posix_fadvise(data, 0, 0, os.POSIX_FADV_DONTNEED)
"""
    agent = Agent(lab, f"--pid={lab.spawn([lab.stack.python, '-c', script]).pid}")
    expected = {
        (str(mount.path), "metadata"),
        *((str(disk.path), op) for op in ["read", "page_fault", "write", "sync"]),
    }

    def busy_series(scrape):
        return {
            (labels["mountpoint"], labels["op"])
            for labels, seconds in scrape.select("fs_wait_seconds_sum")
            if seconds > 0.2
        }

    assert (
        busy_series(agent.wait_for(lambda s: busy_series(s) >= expected, "the waits")) == expected
    )


@pytest.mark.quick
def test_a_pod_gets_its_names_and_hostile_text_stays_text(lab):
    uid, container = "0a1b2c3d-1111-2222-3333-444455556666", "c" * 64
    logs = lab.new_directory("log")
    (logs / f"pods/ml_llm-0_{uid}").mkdir(parents=True)
    (logs / "containers").mkdir()
    (logs / f"containers/llm-0_ml_main-{container}.log").touch()
    lab.job(
        name_hex=NAMED,
        cgroup=lab.cgroup(f"kubepods/burstable/pod{uid}/{container}"),
        environment={"RUN": 'a"\\\n\x1b[2J\udcff'},
    )
    agent = Agent(lab, config=f"path: {{pod_logs: {logs}}}\njobs: {{kubernetes_key: RUN}}")
    scrape = agent.wait_for(lambda s: s.select("workload_info"), "the job")
    assert scrape.select("workload_info") == [
        (
            {
                "workload": r"k8s/ml/a\"\\\\x0a\\x1b[2J\\xff",
                "name": "llm-0",
                "owner": "ml",
                "alias": "",
                "hpc_job": "",
                "namespace": "ml",
                "pod": "llm-0",
                "container": "main",
            },
            1,
        )
    ]
    check_with_promtool(lab, scrape)


@pytest.mark.quick
def test_a_collector_that_is_off_says_so_and_has_no_series(lab):
    scrape = Agent(lab, "--no-collector.block", config="collectors: {block: true}").scrape()
    up = {labels["collector"]: value for labels, value in scrape.select("collector_up")}
    for depends_on_host in ["nfs", "fuse", "lustre", "gpfs", "gpu", "rdma"]:
        del up[depends_on_host]
    running = dict.fromkeys(["sched", "python", "cgroup", "discovery", "net"], 1)
    assert up == {**running, "block": 0, "cuda": 0}
    assert "whystall_block" not in scrape.text
