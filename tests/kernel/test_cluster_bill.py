"""The bill of a simulated day, in each kind of store. One store has four clusters, whose jobs have
the same numbers. The recording rules have run all day in one, lately in another, never in the
third, and with a pause in the fourth."""

import collections
import time

import pytest

from lab.browser import Browser
from lab.fleet import Writer, writable_prometheus
from lab.fleet_day import DAY, LONG_BLOCKS, Day, check_bill, record_bill
from lab.lab import Lab
from lab.metric_stores import VictoriaMetrics, unpacked
from lab.prometheus import try_cluster

pytestmark = pytest.mark.aside
RULES_HAVE_RUN = {"east": DAY, "west": 6 * 3600, "north": 0}
STORES = {
    "prometheus-2": lambda lab: writable_prometheus(lab, *LONG_BLOCKS),
    "prometheus-3": lambda lab: writable_prometheus(
        lab, *LONG_BLOCKS, program=unpacked("prometheus")
    ),
    "victoria": lambda lab: VictoriaMetrics(lab, flags=["-search.disableCache"]),
}


@pytest.fixture(scope="module", params=STORES)
def day(request):
    with Lab() as lab:
        store, now = STORES[request.param](lab), time.time()
        writer = Writer(store, minutes=0, ahead=5)
        store.days = {
            name: Day(writer, 16, seed, scrape_seconds=30, prefix=name, cluster=name)
            for seed, name in enumerate([*RULES_HAVE_RUN, "south"])
        }

        def has_run(labels, at):
            if labels["cluster"] == "south":
                return not 4 * 3600 < now - at < 7 * 3600
            return now - at < RULES_HAVE_RUN[labels["cluster"]]

        record_bill(store, writer, int(now) - DAY, has_run)
        yield store


@pytest.mark.parametrize("cluster", RULES_HAVE_RUN)
def test_the_bill_is_what_was_planted_however_long_the_rules_have_run(day, cluster):
    bill = day.cluster("--since=7d", f"--label=cluster={cluster}")["bill"]
    print("the largest error is", check_bill(bill, day.days[cluster].jobs))
    assert bill["recorded_seconds"] == pytest.approx(RULES_HAVE_RUN[cluster], abs=1500)


def test_a_pause_of_the_rules_is_told_and_does_not_swell_the_rest(day):
    report = day.cluster("--since=2d", "--label=cluster=south")
    assert report["notes"] == [
        "the bill leaves out 3 h in which the recording rules did not run or no agent reported"
        " in south"
    ]
    (line,) = (job for job in report["bill"]["jobs"] if job["id"] == "process/7 on south2")
    one = day.days["south"]
    assert line["gpu_lost_seconds"] == pytest.approx(
        4 * (one.until - one.start - 3 * 3600), rel=0.01
    )


def test_jobs_of_one_number_in_two_clusters_are_billed_apart(day):
    jobs = day.cluster("--since=1d")["bill"]["jobs"]
    planted = collections.Counter()
    for name, one in day.days.items():
        for job in one.jobs:
            lost = sum(job.gpus_lost().values()) * (job.end - job.start)
            planted[f"{job.billed_as or job.workload} in {name}"] += lost
    assert {job["id"] for job in jobs} == planted.keys()
    for job in jobs:
        assert job["gpu_lost_seconds"] == pytest.approx(planted[job["id"]], rel=0.02), job


@pytest.mark.parametrize("day", ["victoria"], indirect=True)
def test_the_text_and_the_page_rank_as_the_json_does_and_mark_upper_bounds(lab, day):
    page, flags = lab.directory / "page.html", ["--since=7d", "--label=cluster=east"]
    bill, text = day.cluster(*flags, "--html", page)["bill"], try_cluster(day.url, *flags).stdout
    print(text)
    headline, *tables = text.split("\n\n")[:5]
    assert "GPU-hours lost over the last 7 days" in headline
    fields = {"jobs": "id", "owners": "owner", "causes": "reason", "servers": "server"}
    for table, (column, field) in zip(tables, fields.items(), strict=True):
        for row, line in zip(table.splitlines()[1:11], bill[column][:10], strict=True):
            assert line[field] in row and ("up to" in row) == line["upper_bound"]
    assert {job["upper_bound"] for job in bill["jobs"][:10]} == {True, False}
    browser = Browser(lab)
    assert browser.open(page) == []
    assert browser.each("h3")[:4] == ["Jobs", "Owners", "Causes", "Servers and mounts"]
    assert browser.each("td")[0] == bill["jobs"][0]["id"]
