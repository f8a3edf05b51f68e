"""The push by OTLP."""

import re
import signal
import statistics
import time

import pytest

from kernel.test_gnmi import cabled_host
from lab.agent import NO_COLLECTORS, Agent
from lab.certificates import make_certificate
from lab.otlp import CHECKERS, Receiver
from lab.rdma import Cards
from lab.switches import Switches
from lab.system import wait_for

TOKEN = "s3cr3t-t0ken"


def needs_decoder(test):
    absent = not (CHECKERS / "python").exists()
    return pytest.mark.may_not_run(pytest.mark.skipif(absent, reason="no micromamba")(test))


def pushing(lab, receiver, *flags, otlp="", **variables):
    config = f"otlp: {{interval: 100ms, endpoint: '{receiver.url}', {otlp}}}"
    return Agent(lab, *NO_COLLECTORS, *flags, config=config, variables=variables)


def await_requests(receiver, count):
    wait_for(lambda: len(receiver.requests) >= count, f"{count} requests", 40)
    return list(receiver.requests)


def comparable(name, labels):
    return name, frozenset((k, float(v) if k == "le" else v) for k, v in labels if v)


def is_read_afresh(name):
    """For each scrape and each push, and not once in a tick."""
    return re.search("_otlp_|_age_|^process_(cpu|resident|open)", name)


def assert_same_values(source, receiver):
    """Of a scrape, and of a push between two scrapes that differ in nothing but the time."""

    def values():
        samples = source.scrape().samples.items()
        return {comparable(*key): v for key, v in samples if not is_read_afresh(key[0])}

    def still_moment():
        before = values()
        request = await_requests(receiver, len(receiver.requests) + 2)[-1]
        return values() == before and (before, request)

    scraped, request = wait_for(still_moment, "a push within one tick")
    ((resource, points),) = receiver.decode([request])
    pushed = {comparable(name, labels.items()): value for name, labels, value, _ in points}
    pushed = {key: value for key, value in pushed.items() if value is not None}
    assert {key: pushed.pop(key, None) for key in scraped} == pytest.approx(scraped, rel=1e-12)
    assert all(is_read_afresh(name) for name, _ in pushed)
    assert pushed["process_resident_memory_bytes", frozenset()] > 1 << 20
    return resource, {name for name, _ in scraped}


@needs_decoder
def test_a_decoder_that_is_not_ours_reads_the_values_of_metrics(lab):
    certificate = make_certificate(lab)
    receiver, disk = Receiver(lab, certificate), lab.disk()
    job = lab.job(data=disk.data)
    disk.slow_down(read_ms=12)
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url + "/base/",
        "OTEL_EXPORTER_OTLP_HEADERS": "ignored=1",
        "OTEL_EXPORTER_OTLP_METRICS_HEADERS": f"Authorization=Bearer%20{TOKEN}",
        "OTEL_EXPORTER_OTLP_CERTIFICATE": certificate,
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": certificate,
        "OTEL_EXPORTER_OTLP_CLIENT_KEY": certificate.with_suffix(".key"),
        "OTEL_METRIC_EXPORT_INTERVAL": 100,
        "OTEL_RESOURCE_ATTRIBUTES": "cluster=east%2C1",
    }
    agent = Agent(lab, f"--pid={job.trainers[0]}", variables=variables)
    agent.wait_for(lambda s: s.total("stall_seconds_total") > 0.2, "a stall")
    resource, names = assert_same_values(agent, receiver)
    assert {"whystall_block_latency_seconds_bucket", "whystall_verdict"} < names
    assert resource.items() > {"service.name": "whystall", "cluster": "east,1"}.items()
    request = receiver.requests[0]
    assert request.path == "/base/v1/metrics" and "ignored" not in request.headers
    assert request.headers["Authorization"] == f"Bearer {TOKEN}"
    assert request.headers["Content-Encoding"] == "gzip"
    assert request.headers["Content-Type"] == "application/x-protobuf"


@needs_decoder
@pytest.mark.aside
def test_so_does_it_for_the_switches(lab):
    receiver = Receiver(lab)
    switches = Switches(lab, {"leaf1": cabled_host(lab)})
    switches.set_errors("leaf1", "swp1", total=77)
    exporter = switches.exporter(f"otlp: {{endpoint: '{receiver.url}', interval: 100ms}}")
    exporter.wait_for(lambda s: s.total("switch_errors_total") == 77, "the errors")
    resource, names = assert_same_values(exporter, receiver)
    assert resource["service.name"] == "whystall-gnmi" and "whystall_switch_errors_total" in names


@needs_decoder
def test_the_fast_series_are_fresh_in_every_push_and_never_fall(lab):
    receiver, cards = Receiver(lab), Cards(lab, "mlx5_0")
    cards.set_rates("mlx5_0", 1e9)
    config = "otlp: {interval: 1s, fast_interval: 100ms}"
    Agent(lab, *NO_COLLECTORS, cards.flag, f"--otlp.endpoint={receiver.url}", config=config)
    points = [p for _, some in receiver.decode(await_requests(receiver, 40)) for p in some]
    sent = [
        (t, v)
        for n, labels, v, t in points
        if n == "whystall_rdma_bytes_total" and labels["direction"] == "transmit"
    ]
    times, values = zip(*sent)
    assert list(values) == sorted(values) and len(set(values)) > 20
    assert statistics.median(b - a for a, b in zip(times, times[1:])) == pytest.approx(
        0.1, abs=0.05
    )
    assert 2 <= sum(name == "whystall_build_info" for name, *_ in points) < 15


@needs_decoder
@pytest.mark.aside
def test_an_agent_that_ends_says_that_its_gauges_have_gone(lab):
    receiver = Receiver(lab)
    agent = pushing(lab, receiver)
    await_requests(receiver, 2)
    agent.process.terminate()
    assert agent.process.wait(20) == 0
    (_, last), (_, gone) = receiver.decode(receiver.requests[-2:])
    gauges = [(name, labels) for name, labels, *_ in last if not name.endswith("_total")]
    assert ("whystall_collector_up", {"collector": "sched"}) in gauges
    assert {comparable(name, labels.items()): value for name, labels, value, _ in gone} == {
        comparable(name, labels.items()): None for name, labels in gauges
    }
    assert gone[0][3] - last[0][3] >= 0.001


@pytest.mark.aside
def test_only_what_the_specification_allows_is_retried(lab):
    receiver = Receiver(lab)
    echo = b"\x12" + bytes([len(TOKEN)]) + TOKEN.encode()
    partial = b"\x0a\x02\x08\x03"
    receiver.script = [
        (400, {}, echo),
        (500, {}, b""),
        (200, {}, partial),
        (429, {"Retry-After": 2}, b""),
        (503, {}, b""),
    ]
    agent = pushing(lab, receiver, OTEL_EXPORTER_OTLP_HEADERS=f"api-key={TOKEN}")
    requests = await_requests(receiver, 7)
    assert len({request.body for request in requests[:4]}) == 4
    assert requests[3].body == requests[4].body == requests[5].body != requests[6].body
    assert requests[4].time - requests[3].time >= 2 and requests[5].time - requests[4].time >= 1
    scrape = agent.wait_for(
        lambda s: s.total("otlp_requests_total", outcome="retried") == 2, "counts"
    )
    assert scrape.total("otlp_requests_total", outcome="refused") == 2
    assert scrape.total("otlp_rejected_points_total") == 3
    log = (lab.directory / "log").read_text()
    assert "status 400" in log and TOKEN not in log


@pytest.mark.aside
def test_a_receiver_that_hangs_holds_up_nothing_and_fills_no_memory(lab):
    receiver = Receiver(lab)
    receiver.released.clear()
    cards = Cards(lab, *(f"mlx5_{number}" for number in range(8)))
    agent = pushing(
        lab,
        receiver,
        cards.flag,
        otlp="queue: 64KiB, timeout: 1m",
        OTEL_EXPORTER_OTLP_COMPRESSION="none",
    )
    scrape = agent.wait_for(
        lambda s: s.total("otlp_requests_total", outcome="dropped") > 10, "drops"
    )
    assert (
        scrape.total("otlp_queued_bytes") <= 64 << 10 and scrape.total("snapshot_age_seconds") < 5
    )
    assert len(receiver.requests) == 1 and "Content-Encoding" not in receiver.requests[0].headers
    receiver.released.set()
    await_requests(receiver, 10)
    receiver.released.clear()
    time.sleep(0.3)
    agent.process.send_signal(signal.SIGTERM)
    assert agent.process.wait(20) == 0


@pytest.mark.aside
def test_a_receiver_that_cannot_prove_itself_gets_nothing(lab):
    receiver = Receiver(lab, make_certificate(lab))
    receiver.url = receiver.url.replace("//", f"//user:{TOKEN}@")
    agent = pushing(lab, receiver)
    agent.wait_for(lambda s: s.total("otlp_requests_total", outcome="refused") > 0, "a refusal")
    log = (lab.directory / "log").read_text()
    assert receiver.requests == [] and "certificate" in log and TOKEN not in log
