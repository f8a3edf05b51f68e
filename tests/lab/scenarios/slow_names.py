"""Each sample has a new connection to a fast server, whose name takes 25 ms to look up."""


def run(lab):
    store = lab.store()
    job = store.job("http://store.test", prefix=store.serve_names(25), fresh=True)
    lab.expect(
        job,
        "metadata_overload/name_lookup",
        evidence=["DNS"],
        code="getaddrinfo",
        fix={"setting": "name_lookup", "text": [["connection", "cache"]]},
    )
