"""Short epochs, with workers that import PyTorch again for each."""


def run(lab):
    job = lab.job(epoch_batches=20, start_method="spawn")
    job.discoverable = False  # for most of the time no worker has its name yet
    lab.expect(job, "client_throttling/worker_startup", seconds=10)
