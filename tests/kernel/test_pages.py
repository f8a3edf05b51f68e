"""The HTML pages, in a real browser."""

import dataclasses
import json
import re
import subprocess

import pytest

from lab.browser import Browser
from lab.leaf_spine import LeafSpine, at_leaf, at_spine, host_address, spines_of, trace
from lab.lab import Lab
from lab.system import ROOT, WHYSTALL, run

pytestmark = pytest.mark.aside
SAMPLES = ROOT / "tests/data/recordings-v1"
HOSTILE = "<img src=//127.0.0.1:9/x onerror=console.error(1)>\"'</title><script>"
ODD_FUNCTION = "<img src=x id=injected>\"';&lt;\n\x1b[31m\a\r 7"
ODD_FILE = "<b id=injected>\"';\n\x1b]0;x\a.py"
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@pytest.fixture(scope="module")
def browser():
    with Lab() as lab:
        yield Browser(lab)


def show(lab, browser, *arguments):
    page = lab.directory / "page.html"
    output = run(WHYSTALL, *arguments, "--html", page)
    assert browser.open(page) == []
    return output


def printable(text):
    return CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def test_the_browser_would_notice(lab, browser):
    page = lab.directory / "bad.html"
    page.write_text("<img src='http://127.0.0.1:9/x'><script>console.error('no')</script>")
    noticed = browser.open(page)
    assert "http://127.0.0.1:9/x" in noticed and "'value': 'no'" in str(noticed)


def test_the_verdict_comes_first_and_then_the_timeline(lab, browser):
    report = json.loads(
        show(lab, browser, "diagnose", "--json", "--from", SAMPLES / "gpu_slow_copy.wsr")
    )
    [job] = report["jobs"]
    assert browser.evaluate("document.body.innerText").startswith(
        f"STALLED {job['stall_ratio']:.0%} waiting for data"
    )
    size = "e.getBBox().width * e.getBBox().height"
    lanes = browser.each(".timeline .ground", size)
    assert sum(browser.each(".timeline .gpu_transfer", size)) / lanes[0] == pytest.approx(
        job["stall_ratio"], abs=0.05
    )
    assert sum(browser.each(".timeline .idle", size)) / lanes[1] == pytest.approx(
        job["ranks"][0]["gpu_idle_ratio"], abs=0.05
    )

    show(lab, browser, "diagnose", "--from", SAMPLES / "rdma_loss.wsr")
    assert "rdma_loss on mlx5_2" in browser.each(".timeline .finding")[0]
    show(lab, browser, "diagnose", "--from", SAMPLES / "lossy_link.wsr")
    assert browser.each(".link.blamed") and "first_byte" in str(browser.each("figcaption"))


def test_the_bad_link_is_marked(lab, browser):
    leaf_spine = LeafSpine(lab)
    target = host_address(2)
    spine = min(spines_of(trace(leaf_spine.client, target, "-c", "3")))
    leaf_spine.lose_down(spine, 2, 20)
    page, saved = lab.directory / "path.html", lab.directory / "path.json"
    saved.write_text(json.dumps(trace(leaf_spine.client, target, "-c", "60", "--html", page)))
    ends = "[e.dataset.from, e.dataset.to]"
    assert browser.open(page) == []
    assert browser.each(".link.blamed", ends) == [[at_spine(spine, 1), at_leaf(spine, 2)]]
    show(lab, browser, "explain", saved, saved)
    assert browser.each(".link.blamed", ends) == [[at_spine(spine, 1), at_leaf(spine, 2)]] * 2


def test_names_stay_text(lab, browser):
    report = json.loads((ROOT / "tests/data/path-v1.json").read_text())
    report["source_name"] = report["paths"][0]["hops"][0]["address"] = HOSTILE
    saved = lab.directory / "<b>.json"
    saved.write_text(json.dumps(report))
    show(lab, browser, "explain", saved)
    assert HOSTILE in browser.each("h1")[0] and browser.each("img, script, body > b") == []


def test_the_names_of_functions_and_files_stay_text(lab, browser):
    lab.stack = dataclasses.replace(lab.stack, script="odd_names.py")
    names = {"FUNCTION": ODD_FUNCTION, "FILE": "/</title></svg>/" + ODD_FILE}
    lab.diagnose(lab.job(workers=0, decode_ms=10, environment=names), seconds=3)
    replay = ["diagnose", "--from", lab.diagnoses[-1].recording]
    function, file = printable(ODD_FUNCTION), printable(ODD_FILE)

    folded, perfetto = lab.directory / "stacks.folded", lab.directory / "trace.json"
    show(lab, browser, *replay, "--folded", folded, "--perfetto", perfetto)
    assert browser.each("img, script, #injected") == []
    [flame] = browser.each("svg.flame")
    assert function in flame
    browser.evaluate("document.querySelectorAll('svg').forEach(e => e.remove())")
    [rest] = browser.each("body")
    assert function in rest and file in rest

    # As bytes, or a carriage return would be read as the end of a line.
    *lines, after_the_last = folded.read_bytes().decode().split("\n")
    assert lines and not after_the_last and not CONTROL.search("".join(lines))
    assert all(re.fullmatch(r"[^;]+(;[^;]+)* [1-9]\d*", line) for line in lines)
    stacks = [line.rpartition(" ")[0] for line in lines]
    assert len(stacks) == len(set(stacks))
    heaviest = max(lines, key=lambda line: int(line.rpartition(" ")[2]))
    [frame] = [frame for frame in heaviest.split(";") if "injected" in frame]
    assert all(piece in frame for piece in [function.split(";")[0], function.split(";")[-1]])

    assert "<img src=x id=injected>" in str(json.loads(perfetto.read_text())["traceEvents"])

    screen = subprocess.check_output([WHYSTALL, *replay]).decode()
    assert "id=injected" in screen and not CONTROL.search(screen.replace("\n", ""))
