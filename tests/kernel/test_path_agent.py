"""Paths in the agent, and in a diagnosis."""

import pytest

from kernel.test_agent import check_with_promtool
from lab.agent import NO_DISCOVERY, Agent
from lab.leaf_spine import LeafSpine, at_leaf, at_spine
from lab.network import SERVER, address
from lab.prometheus import Prometheus
from lab.store import LeafSpineStore
from lab.system import run, wait_for

RATE = 400


def join(lab, leaf_spine):
    """Puts the lab's own namespace, where the agent and Prometheus run, on leaf 1."""
    run(
        "ip",
        "link",
        "add",
        "lab0",
        "type",
        "veth",
        "peer",
        "lab",
        "netns",
        leaf_spine.leaves[1].pid,
    )
    lab.first_cleanup.callback(run, "ip", "link", "del", "lab0")
    leaf_spine.leaves[1].shell(address("lab", 7, 1))
    run("sh", "-ec", address("lab0", 7, 2) + "ip route add 10.0.2.0/24 via 10.0.7.1")
    for number, spine in leaf_spine.spines.items():
        spine.shell(f"ip route add 10.0.7.0/24 via {at_leaf(number, 1)}")


@pytest.mark.aside
def test_prometheus_shows_a_loss_that_starts_later_and_a_route_change(lab):
    leaf_spine = LeafSpine(lab)
    join(lab, leaf_spine)
    config = f"probes: {{targets: [{SERVER}, 10.0.9.9], rate: {2 * RATE}}}"
    agent = Agent(lab, NO_DISCOVERY, config=config)
    query = Prometheus(lab, agent).query
    spines = wait_for(lambda: query('whystall_path_probes_total{ttl="2"}', by="address"), "probes")
    spine = int(max(spines, key=spines.get).split(".")[1])
    assert query("whystall_path_up", by="target") == {SERVER: 1, "10.0.9.9": 0}
    assert query("whystall_path_finding") == query("whystall_path_lost_probes_total > 0") == {}

    leaf_spine.lose_down(spine, 2, 10)
    link = f'from="{at_spine(spine, 1)}", to="{at_leaf(spine, 2)}"'
    wait_for(
        lambda: query(f'whystall_path_finding{{kind="loss", severity="critical", {link}}}'),
        "the loss",
        60,
    )
    assert 0.01 < query(f"whystall_path_loss_ratio{{{link}}}")[None] < 0.2
    assert set(query("whystall_path_lost_probes_total > 0", by="previous")) == {
        at_spine(spine, 1),
        at_leaf(spine, 2),
    }

    leaf_spine.use_spines(1, {1, 2, 3, 4} - {spine})
    wait_for(lambda: query("whystall_path_route_changes_total > 0"), "the route change", 60)
    scrape = agent.scrape()
    assert scrape.total("path_route_changes_total") == 1
    assert len(scrape.select("path_probes_total")) <= 20  # 13 hops, and some in mid-change
    check_with_promtool(lab, scrape)


def test_diagnose_names_the_lossy_link_unless_told_not_to_probe(lab):
    store = LeafSpineStore(lab, "cubic")
    for leaf in [1, 2]:
        store.use_spines(leaf, [3])
    store.lose_down(3, 2, 5)
    store.lose_up(2, 3, 5)
    job = store.job()
    link = [f"{at_spine(3, 1)} -> {at_leaf(3, 2)}"]
    outcome = lab.expect(
        job, "network_congestion/loss", subject=f"{SERVER}:80", evidence=link, advice=link
    )
    assert outcome.report["traces"][0]["findings"][0]["to"] == at_leaf(3, 2)

    datagrams = store.client.counter("Udp", "OutDatagrams")
    assert lab.diagnose(job, seconds=2, flags=["--no-probe"])["traces"] == []
    assert store.client.counter("Udp", "OutDatagrams") == datagrams > 0
