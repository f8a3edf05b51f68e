"""What a loop does after a step, beside training. Each returns the function that the loop calls."""

import gc
import os


def collect_garbage(objects):
    heap = [[number] for number in range(objects)]
    return lambda: (gc.collect(), heap)


def post_metrics(url):
    from http_clients import Blocking  # slow to import, so only when needed

    client = Blocking(url, fresh=False)
    return lambda: client.put("metrics", b'{"loss": 0.5}')


def sync_log(path):
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    return lambda: (os.write(file, b'{"loss": 0.5}\n'), os.fsync(file))


def print_progress(size):
    return lambda: print("." * size, flush=True)


def chores_of(options):
    wanted = {
        collect_garbage: options.garbage,
        post_metrics: options.metrics,
        sync_log: options.log,
        print_progress: options.print_bytes,
    }
    return [chore(setting) for chore, setting in wanted.items() if setting]
