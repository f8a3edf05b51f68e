"""What can be checked in the dashboards' files alone. test_stores.py runs their queries."""

import itertools
import json
import re

import pytest

from lab.grafana import BOARDS, definition, panels_of, settings_of
from lab.system import ROOT, WHYSTALL, run

pytestmark = [pytest.mark.aside, pytest.mark.parametrize("name", BOARDS)]
VARIABLES = {"cluster": [], "job": ["workload"], "node": ["instance"], "fabric": ["switch"]}
UNITS = {"Bps", "cps", "percentunit", "pps", "s", "short", "string", "suffix:×"}


def test_the_addresses_that_users_have_saved_still_work(name):
    board = definition(name)
    assert board["uid"] == f"whystall-{name}"
    assert [v["name"] for v in board["templating"]["list"]] == ["datasource", *VARIABLES[name]]


def test_every_panel_has_a_unit_a_description_and_a_place_of_its_own(name):
    board = definition(name)
    for panel in panels_of(board):
        assert settings_of(panel)["unit"] in UNITS and panel["description"].endswith(".")
        assert panel["datasource"]["uid"] == "${datasource}"
    for key in ["id", "title"]:
        assert len({panel[key] for panel in board["panels"]}) == len(board["panels"])
    cells = [
        cell
        for at in (panel["gridPos"] for panel in board["panels"])
        for cell in itertools.product(
            range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"])
        )
    ]
    assert sorted(cells) == list(itertools.product(range(24), range(len(cells) // 24)))


def test_a_table_formats_and_sorts_by_columns_that_it_has(name):
    for panel in (panel for panel in panels_of(definition(name)) if panel["type"] == "table"):
        headings = panel["transformations"][-1]["options"]["renameByName"]
        named = [one["matcher"]["options"] for one in panel["fieldConfig"]["overrides"]]
        assert {*named, panel["options"]["sortBy"][0]["displayName"]} <= set(headings.values())
        for field, heading in headings.items():
            assert (settings_of(panel, heading)["unit"] != "string") == field.startswith("Value")


def test_a_link_sets_its_boards_variable_and_keeps_the_store_and_the_time(name):
    urls = re.findall(r'"url": "(.*?)"', json.dumps(definition(name)))
    assert urls
    for url in urls:
        form = (
            r"/d/whystall-(\w+)\?var-(\w+)=\${__(?:value\.raw|field\.labels\.\2):percentencode}(.*)"
        )
        board, variable, rest = re.fullmatch(form, url).groups()
        assert VARIABLES[board] == [variable]
        assert rest == "&${datasource:queryparam}&${__url_time_range}"


def test_a_query_reads_only_metrics_and_rules_that_exist(name):
    known = set(re.findall(r"^\| `(\w+)`", run(WHYSTALL, "metrics"), re.MULTILINE))
    for file in (ROOT / "deploy/prometheus").iterdir():
        known.update(re.findall(r"record: (\S+)", file.read_text()))
    queries = " ".join(t["expr"] for panel in panels_of(definition(name)) for t in panel["targets"])
    read = {m.removesuffix("_bucket") for m in re.findall(r"[\w:]*whystall_[\w:]+", queries)}
    assert read and read - known == set()
