"""marked.py URL FILE...: a trainer that reads from all of these. A test replaces MARK in a copy."""

import os
import sys
import threading
import time
import urllib.request


def MARK_function(url, paths):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    files = [os.open(path, os.O_RDONLY) for path in paths]
    while True:
        for file in files:
            os.pread(file, 4096, 0)
        yield opener.open(url).read()


def take_name(name):
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(name)


take_name("MARK")
threading.Thread(target=take_name, args=["pt_data_pin"]).start()
for _ in MARK_function(sys.argv[1], sys.argv[2:]):
    time.sleep(0.02)
