"""helper.py SOCKET|PORT MILLISECONDS [FILE]: a process that answers one request at a time, after a
sleep and a read of the file."""

import os
import random
import select
import socket
import sys
import time

READ_BYTES = 64 << 10


def serve_pipes(folder, milliseconds):
    requests, replies = open_pipes(folder)
    while os.read(requests, 1):
        time.sleep(milliseconds / 1000)
        os.write(replies, b".")


def open_pipes(folder):
    return [os.open(os.path.join(folder, name), os.O_RDWR) for name in ["requests", "replies"]]


def endpoint(name):
    return (socket.AF_INET, ("127.0.0.1", int(name))) if name.isdigit() else (socket.AF_UNIX, name)


def connect(name):
    family, address = endpoint(name)
    connection = socket.socket(family)
    connection.connect(address)
    return connection


def read_uncached(file):
    offset = random.randrange(os.fstat(file).st_size // READ_BYTES) * READ_BYTES
    os.pread(file, READ_BYTES, offset)
    os.posix_fadvise(file, offset, READ_BYTES, os.POSIX_FADV_DONTNEED)


def serve_socket(name, milliseconds, *paths):
    family, address = endpoint(name)
    listener = socket.create_server(address, family=family)
    files = [os.open(path, os.O_RDONLY) for path in paths]
    clients = []
    while True:
        for ready in select.select([listener, *clients], [], [])[0]:
            if ready is listener:
                clients.append(listener.accept()[0])
            elif ready.recv(1):
                if milliseconds:
                    time.sleep(milliseconds / 1000)
                for file in files:
                    read_uncached(file)
                ready.send(b".")
            else:
                clients.remove(ready)


if __name__ == "__main__":
    serve_socket(sys.argv[1], float(sys.argv[2]), *sys.argv[3:])
