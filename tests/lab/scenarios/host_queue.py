"""An upload fills a queue on the job's own node, and the job's requests wait in it."""


def run(lab):
    store = lab.store("cubic")
    job = store.job()
    store.client.narrow("eth0", "20mbit")
    store.fill("--parallel", "4")
    lab.expect(job, "client_throttling/host_network", evidence=["on eth0"])
