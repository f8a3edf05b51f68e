"""helper.py SOCKET MILLISECONDS: a process that answers one request at a time, after a sleep."""

import os
import select
import socket
import sys
import time


def serve_pipes(folder, milliseconds):
    requests, replies = open_pipes(folder)
    while os.read(requests, 1):
        time.sleep(milliseconds / 1000)
        os.write(replies, b".")


def open_pipes(folder):
    return [os.open(os.path.join(folder, name), os.O_RDWR) for name in ["requests", "replies"]]


def serve_socket(path, milliseconds):
    listener = socket.create_server(path, family=socket.AF_UNIX)
    clients = []
    while True:
        for ready in select.select([listener, *clients], [], [])[0]:
            if ready is listener:
                clients.append(listener.accept()[0])
            elif ready.recv(1):
                time.sleep(milliseconds / 1000)
                ready.send(b".")
            else:
                clients.remove(ready)


if __name__ == "__main__":
    serve_socket(sys.argv[1], float(sys.argv[2]))
