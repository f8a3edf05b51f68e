"""The trainer itself fetches from a server outside the job, which sleeps."""

from lab.helpers import start_server, storage_is_not_ruled_out

STACK = "plain"


def run(lab):
    job = lab.job(access="socket", data=start_server(lab, 60), batch=1, workers=0)
    lab.expect(job, "unknown", check=storage_is_not_ruled_out)
