"""A real Prometheus that scrapes an agent every second."""

import json
import urllib.parse

from lab.agent import answers, fetch
from lab.system import free_port, wait_for


def start_prometheus(lab, agent):
    directory = lab.new_directory("prometheus")
    (directory / "config.yml").write_text(
        json.dumps(
            {
                "scrape_configs": [
                    {
                        "job_name": "whystall",
                        "scrape_interval": "1s",
                        "static_configs": [{"targets": [agent.address]}],
                    }
                ]
            }
        )
    )
    address = f"127.0.0.1:{free_port()}"
    lab.spawn(
        [
            "prometheus",
            f"--config.file={directory}/config.yml",
            f"--storage.tsdb.path={directory}/data",
            f"--web.listen-address={address}",
        ]
    )
    wait_for(lambda: answers(f"http://{address}/-/ready"), "Prometheus")

    def query(expression, by="workload"):
        url = f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": expression})
        return {
            row["metric"].get(by): float(row["value"][1])
            for row in json.loads(fetch(url))["data"]["result"]
        }

    return query
