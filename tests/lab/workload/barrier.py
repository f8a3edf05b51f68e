"""Keeps ranks in lockstep over TCP, as a collective does."""

import os
import socket
import time


def connect(address):
    while True:
        try:
            return socket.create_connection(address)
        except ConnectionRefusedError:
            time.sleep(0.05)


class Barrier:
    def __init__(self):
        address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
        self.leads = os.environ["RANK"] == "0"
        if self.leads:
            with socket.create_server(address) as listener:
                self.peers = [listener.accept()[0] for _ in range(1, int(os.environ["WORLD_SIZE"]))]
        else:
            self.peers = [connect(address)]

    def wait(self):
        if not self.leads:
            self.peers[0].send(b".")
        for peer in self.peers:
            peer.recv(1)
        if self.leads:
            for peer in self.peers:
                peer.send(b".")
