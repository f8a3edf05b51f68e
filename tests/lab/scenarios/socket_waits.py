"""Workers wait for a slow server. The network is not measured, so nothing may be blamed."""

import contextlib
import socketserver
import threading
import time


class SlowReplies(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            while self.request.recv(1):
                time.sleep(0.025)
                self.request.sendall(b"!")


def run(lab):
    server = lab.cleanup.enter_context(
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), SlowReplies)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lab.cleanup.callback(server.shutdown)
    job = lab.job(access="socket", data=server.server_address[1])
    lab.expect(job, "unknown").require_words("sockets")
