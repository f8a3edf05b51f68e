"""Asks a store what Grafana would ask for a dashboard, and arranges the answers as it would."""

import json
import re
import urllib.parse

from lab.scraping import fetch
from lab.system import ROOT

BOARDS = ["cluster", "job", "node", "fabric"]
STEP_SECONDS = 2
WINDOW = "8s"


def definition(name):
    return json.loads((ROOT / f"deploy/grafana/{name}.json").read_text())


def panels_of(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def settings_of(panel, column=None):
    """A panel's defaults, with what it overrides for that column."""
    config = panel["fieldConfig"]
    own = [one["properties"] for one in config["overrides"] if one["matcher"]["options"] == column]
    return config["defaults"] | {
        setting["id"]: setting["value"] for some in own for setting in some
    }


def merged(frames):
    """The transformation `merge`: a row joins one of an earlier query that it agrees with."""
    rows, *later = frames
    for row in (row for frame in later for row in frame):
        same = [old for old in rows if all(old.get(key, row[key]) == row[key] for key in row)]
        for old in same:
            old.update(row)
        rows += [] if same else [row]
    return rows


def organized(rows, options):
    hidden, names = options["excludeByName"], options["renameByName"]
    return [{names.get(k, k): v for k, v in row.items() if k not in hidden} for row in rows]


class Dashboard:
    """It shows the time from `start` to `end`, with the windows of the hastened rules."""

    def __init__(self, name, store, start, end, **variables):
        self.board, self.store, self.start, self.end = definition(name), store, int(start), int(end)
        self.panels = {panel["title"]: panel for panel in panels_of(self.board)}
        self.variables = {"__rate_interval": WINDOW, "__range": f"{self.end - self.start}s"}
        self.variables.update(variables)

    def choices(self, name):
        [query] = [v["query"] for v in self.board["templating"]["list"] if v["name"] == name]
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", query).groups()
        asked = urllib.parse.urlencode({"match[]": metric, "start": self.start, "end": self.end})
        return json.loads(fetch(f"{self.store.url}/api/v1/label/{label}/values?{asked}"))["data"]

    def ask(self, target):
        query = re.sub(r"\[\d+m\]", f"[{WINDOW}]", target["expr"])
        query = re.sub(r"\$(\w+)", lambda name: self.variables[name[1]], query)
        if target.get("instant"):
            return self.store.ask("query", query=query, time=self.end)
        period = {"start": self.start, "end": self.end, "step": STEP_SECONDS}
        return self.store.ask("query_range", query=query, **period)

    def has_data(self, title):
        return all(
            any(value != "NaN" for row in rows for _, value in row.get("values") or [row["value"]])
            for rows in map(self.ask, self.panels[title]["targets"])
        )

    def number(self, title):
        [row] = self.ask(*self.panels[title]["targets"])
        return float(row["value"][1])

    def lines(self, title):
        """Each series' points by time, under its name in the legend."""
        [target], found = self.panels[title]["targets"], {}
        for row in self.ask(target):
            name = re.sub(
                r"{{(\w+)}}", lambda m: row["metric"].get(m[1], ""), target["legendFormat"]
            )
            assert name.strip() not in found, f"two series are called {name}"
            found[name.strip()] = {time: float(value) for time, value in row["values"]}
        return found

    def latest(self, title):
        """The values at the right edge of a chart."""
        recent = self.end - STEP_SECONDS
        return {n: line[max(line)] for n, line in self.lines(title).items() if max(line) >= recent}

    def table(self, title):
        """Its rows in the order shown, by their columns' headings."""
        panel, frames = self.panels[title], []
        for target in panel["targets"]:
            column = "Value" if len(panel["targets"]) == 1 else f"Value #{target['refId']}"
            frames.append([{**r["metric"], column: float(r["value"][1])} for r in self.ask(target)])
        steps = {step["id"]: step["options"] for step in panel["transformations"]}
        [rows] = [merged(frames)] if "merge" in steps else frames
        rows = organized(rows, steps["organize"])
        unplanned = {c for row in rows for c in row} - set(
            steps["organize"]["renameByName"].values()
        )
        assert not unplanned, f"{title} has columns with no heading"
        [order] = panel["options"]["sortBy"]
        return sorted(rows, key=lambda row: row.get(order["displayName"], 0), reverse=order["desc"])

    def follow(self, title, row, column):
        """The board that a click on that cell opens."""
        [link] = settings_of(self.panels[title], column)["links"]
        cell = urllib.parse.quote(row[column], safe="")
        url = urllib.parse.urlsplit(link["url"].replace("${__value.raw:percentencode}", cell))
        chosen = {k[4:]: v for k, v in urllib.parse.parse_qsl(url.query) if k.startswith("var-")}
        [name] = [name for name in BOARDS if url.path == "/d/" + definition(name)["uid"]]
        board = Dashboard(name, self.store, self.start, self.end, **chosen)
        assert all(value in board.choices(variable) for variable, value in chosen.items())
        return board
