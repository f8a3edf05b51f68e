"""An object store on the lab's network: real nginx, with a delaying server beside it."""

import os
import signal

from lab.leaf_spine import LeafSpine
from lab.jobs import WORKLOAD
from lab.network import SERVER, Network
from lab.system import descendants, replace, run, wait_for, with_etc

DELAYING_PORT = 8080
NGINX = """
daemon off; user root; worker_processes 1; pid {home}/pid; error_log stderr crit;
events {{ worker_connections 4096; }}
http {{
  access_log off; sendfile on; keepalive_requests 1000000;
  client_body_temp_path {home}; proxy_temp_path {home}; fastcgi_temp_path {home};
  uwsgi_temp_path {home}; scgi_temp_path {home};
  upstream delaying {{ server 127.0.0.1:{delaying}; keepalive 32; }}
  server {{
    listen 80; listen [::]:80; listen 443 ssl;
    ssl_certificate {home}/certificate; ssl_certificate_key {home}/key;
    root {dataset}; autoindex on;
    location /delayed/ {{
      proxy_pass http://delaying/; proxy_http_version 1.1; proxy_set_header Connection "";
    }}
    location /throttled/ {{ alias {dataset}/; limit_rate 1m; sendfile_max_chunk 16k; }}
    location = /costly {{ alias {home}/costly; gzip on; gzip_types *; gzip_comp_level 9; }}
  }}
}}
"""


class Store(Network):
    def __init__(self, lab, congestion=None):
        super().__init__(lab, congestion)
        self.lab = lab
        home = lab.new_directory("nginx")
        self.control = home / "delay"
        self.slow_down(0)
        (home / "costly").write_bytes(os.urandom(512 << 10))
        self.server.spawn(
            [
                "/usr/bin/python3",
                WORKLOAD / "delaying_server.py",
                DELAYING_PORT,
                lab.dataset,
                self.control,
            ]
        )
        run(
            *"openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(),
            *["-subj", "/CN=store", "-keyout", home / "key", "-out", home / "certificate"],
        )
        (home / "conf").write_text(
            NGINX.format(home=home, dataset=lab.dataset, delaying=DELAYING_PORT)
        )
        self.nginx = self.server.spawn(["nginx", "-e", "stderr", "-c", home / "conf"])
        for port in [443, DELAYING_PORT]:
            self.server.await_port(port)

    def slow_down(self, milliseconds, refused_percent=0, only="0.0.0.0/0"):
        """Delays the replies of port 8080 and of nginx under /delayed, and makes some a 503. That
        holds for those of the server's addresses that are in the network `only`."""
        replace(self.control, f"{milliseconds} {refused_percent} {only}")

    def serve_names(self, milliseconds):
        """Starts a DNS server beside the store. Returns a prefix for its clients' commands."""
        self.server.spawn(["/usr/bin/python3", WORKLOAD / "name_server.py", SERVER, milliseconds])
        wait_for(lambda: self.server.run("ss", "-Huln", "sport = :53"), "the DNS server")
        etc = self.lab.new_directory("etc")
        (etc / "resolv.conf").write_text(f"nameserver {SERVER}\n")
        (etc / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files dns\n")
        return with_etc(etc)

    def stop(self):
        for pid in descendants(self.nginx.pid):
            os.kill(pid, signal.SIGSTOP)

    def job(self, url=f"http://{SERVER}", **options):
        return self.lab.job(host=self.client, access="http", data=url + "/files", **options)

    def mount_with_rclone(self, url=f"http://{SERVER}"):
        path = self.lab.new_directory("rclone")
        self.client.spawn(
            [
                "rclone",
                "mount",
                ":http:",
                path,
                "--http-url",
                url,
                "--read-only",
                "--config",
                os.devnull,
                "--cache-dir",
                self.lab.new_directory("cache"),
            ],
            variables={name: "" for name in os.environ if name.lower().endswith("_proxy")},
        )
        wait_for(path.is_mount, "rclone's mount", 30)
        self.lab.cleanup.callback(run, "umount", "--lazy", path)
        os.listdir(path / "files")
        return path


class LeafSpineStore(Store, LeafSpine):
    """The same, on the far side of a leaf-spine network."""
