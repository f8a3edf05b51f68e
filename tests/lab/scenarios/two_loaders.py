"""Each step takes a batch from two loaders of two workers each, which wait for a slow server."""

import json

from lab.network import SERVER


def the_setting_is_two(outcome):
    verdict = outcome.job["verdict"]
    now = [fix["from"] for fix in verdict.get("fixes", []) if fix["setting"] == "num_workers"]
    outcome.require(now == [2], f"num_workers is said to be {now}")
    outcome.require("num_workers from 4" not in json.dumps(verdict), "the loaders are added up")


def run(lab):
    store = lab.store()
    job = store.job(f"http://{SERVER}:8080", loaders=2)
    store.slow_down(25)
    lab.expect(
        job, "endpoint_saturation/slow_server", subject=f"{SERVER}:8080", check=the_setting_is_two
    )
