"""Every path scenario. Each has its own network and mostly waits, so several run at once."""

import concurrent.futures

import pytest

from lab.path_scenarios import SCENARIOS, run_scenario

pytestmark = pytest.mark.aside


@pytest.fixture(scope="module")
def trials(request):
    chosen = [
        i.callspec.params["name"] for i in request.session.items if i.module is request.module
    ]
    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        return {name: pool.submit(run_scenario, name) for name in chosen}


@pytest.mark.parametrize("name", SCENARIOS)
def test_path_fault(trials, name):
    trials[name].result()
