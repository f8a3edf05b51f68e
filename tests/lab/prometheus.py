"""A real Prometheus, which scrapes every second."""

import json
import subprocess
import time
import urllib.parse

from lab.scraping import answers, fetch
from lab.system import WHYSTALL, free_port, run, wait_for


class Prometheus:
    def __init__(self, lab, *targets, rules=(), flags=(), scrape=None, program=("prometheus",)):
        directory = lab.new_directory("prometheus")
        scraped = [{"targets": [target.address for target in targets]}]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "2s"},
            "rule_files": [str(file) for file in rules],
            "scrape_configs": [
                {"job_name": "whystall", "static_configs": scraped, **(scrape or {})}
            ],
        }
        (directory / "config.yml").write_text(json.dumps(config))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = lab.spawn(
            [
                *program,
                f"--config.file={directory}/config.yml",
                f"--storage.tsdb.path={directory}/data",
                f"--web.listen-address=127.0.0.1:{self.port}",
                *flags,
            ]
        )
        self.started = time.time()
        wait_for(lambda: answers(f"{self.url}/-/ready"), "Prometheus")

    def ask(self, route, **parameters):
        url = f"{self.url}/api/v1/{route}?" + urllib.parse.urlencode(parameters)
        return json.loads(fetch(url, 120))["data"]["result"]

    def query(self, expression, by="workload"):
        rows = self.ask("query", query=expression)
        return {row["metric"].get(by): float(row["value"][1]) for row in rows}

    def history(self, expression):
        return self.ask(
            "query_range", query=expression, start=self.started, end=time.time(), step=2
        )

    def cluster(self, *flags):
        return json.loads(run(WHYSTALL, "cluster", "--prometheus", self.url, "--json", *flags))


def try_cluster(url, *flags):
    command = [WHYSTALL, "cluster", "--prometheus", url, *map(str, flags)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)
