"""The agent with a stand-in for NVML, whose calls fail and hang."""

import json
import signal
import subprocess

import pytest

from lab.agent import Agent
from lab.system import WHYSTALL


def test_a_call_that_fails_or_hangs_costs_only_its_own_value(lab):
    gpu = lab.gpu()
    job = lab.job(copy="pageable", copy_ms=50, step_ms=50, read_loss=True)
    agent = Agent(lab, "--collector.cuda", *lab.selectors([job]))
    scrape = agent.wait_for(
        lambda s: s.total("workload_gpu_seconds_total") > 3 and s.select("verdict"), "a verdict"
    )
    assert scrape.select("verdict", cause="gpu_transfer", reason="slow_copy")
    lost = scrape.total("gpu_lost_seconds_total")
    assert lost / scrape.total("workload_gpu_seconds_total") == pytest.approx(0.5, abs=0.15)
    assert scrape.total("gpu_hop_lost_seconds_total") == pytest.approx(lost)
    assert scrape.total("gpu_hop_lost_seconds_total", hop="gpu_transfer") > 0.8 * lost
    assert [labels["gpu"] for labels, _ in scrape.select("rank_gpu_info")] == ["0"]
    assert scrape.total("gpu_pcie_bytes_total", gpu="0", direction="receive") > 1e9
    assert scrape.total("gpu_throttled_seconds_total", gpu="1", reason="hardware_thermal") > 1
    assert scrape.total("gpu_throttled_seconds_total", gpu="0") == 0
    assert not scrape.select("gpu_pcie_replays_total")  # the library lacks that function

    gpu.hang("nvmlDeviceGetCurrentClocksThrottleReasons")
    gpu.fail("nvmlDeviceGetSamples", "nvmlDeviceGetCurrPcieLinkWidth", "nvmlDeviceGetFieldValues")
    scrape = agent.wait_for(
        lambda s: not s.select("gpu_throttled_seconds_total", gpu="0")
        and not s.select("gpu_pcie_lanes", gpu="0", link="current"),
        "the values to go",
    )
    assert scrape.select("gpu_throttled_seconds_total", gpu="1")
    assert scrape.total("gpu_pcie_lanes", gpu="1", link="current") == 16
    # Activity and bytes each have a second source.
    for metric in ["gpu_seconds_total", "gpu_pcie_bytes_total"]:
        before = scrape.total(metric, gpu="0")
        agent.wait_for(lambda s: s.total(metric, gpu="0") > before, f"{metric} to go on")

    gpu.mend()
    agent.wait_for(lambda s: s.select("gpu_throttled_seconds_total", gpu="0"), "it to come back")
    gpu.hang("nvmlDeviceGetHandleByIndex_v2")
    agent.wait_for(lambda s: not s.select("gpu_pcie_bytes_total", gpu="0"), "a dead GPU")
    agent.process.send_signal(signal.SIGTERM)
    assert agent.process.wait(10) == 0


def test_a_client_of_mps_has_its_gpu_until_another_client_shares_it(lab):
    gpu = lab.gpu(quirks=["mps", "early_535"])
    job = lab.job(copy="pageable", copy_ms=50, step_ms=50, read_loss=True)
    lab.expect(job, "gpu_transfer/slow_copy", subject="gpu0")

    gpu.add_user(1, 1 << 30)
    report = lab.diagnose(job, seconds=1)
    assert report["jobs"][0]["gpu_lost_seconds"] is None
    assert any("shares its GPU" in spot["why"] for spot in report["blind_spots"])


@pytest.mark.parametrize("fault, words", [("fail", "no driver"), ("hang", "not finished starting")])
def test_a_driver_that_does_not_start_is_a_blind_spot(lab, fault, words):
    getattr(lab.gpu(), fault)("nvmlInit_v2")
    command = [WHYSTALL, "diagnose", "--json", "--duration=0.2"]
    report = json.load(lab.spawn(command, stdout=subprocess.PIPE).stdout)
    assert report["gpus"] == []
    assert [
        words in spot["why"] for spot in report["blind_spots"] if spot["collector"] == "gpu"
    ] == [True]
