"""One node of real Kubernetes, with containerd and the image that scripts/image has made."""

import hashlib
import json
import os
import pathlib
import secrets
import shutil
import subprocess

from lab.jobs import WORKLOAD
from lab.roots import shipped
from lab.sandbox import Sandbox
from lab.scraping import Scrape
from lab.system import CACHE, ROOT, run, wait_for

CHART = ROOT / "deploy/helm/whystall"
HELM = CACHE / "conda-helm/bin/helm"
PROGRAMS = CACHE / "conda-kubernetes/bin"
RUNTIME = CACHE / "debian-containerd"
IS_INSTALLED = HELM.exists() and PROGRAMS.exists()

NODE_ADDRESS = "192.0.2.1"  # the kubelet refuses one on loopback
REPOSITORY = "localhost/whystall"
# The kubelet would set these for the whole machine, so it is shown files that already say so.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
CONTAINERD = """version = 2
disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.zfs", "io.containerd.snapshotter.v1.devmapper",
  "io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:1"
  restrict_oom_score_adj = true
  disable_apparmor = true  # it would load a profile for the whole machine
  cni.bin_dir = "{runtime}/usr/lib/cni"
  cni.conf_dir = "{home}/cni"
"""
POD_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "203.0.113.0/24"}}],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": NODE_ADDRESS,
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "cgroupfs",
    "failCgroupV1": False,
    "failSwapOn": False,
    "protectKernelDefaults": True,
    "seccompDefault": True,
    "oomScoreAdj": 0,
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "nodeStatusUpdateFrequency": "2s",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
}


class Kubernetes:
    """It returns once the node is ready. All of it is in a Sandbox with a network of its own.
    `prefix` runs a command on the node, in the checkout, with kubectl and helm at hand."""

    def __init__(self, lab):
        self.lab, self.home = lab, lab.new_directory("kubernetes")
        self.node = Sandbox(lab, has_network=True)
        path = [PROGRAMS, HELM.parent, os.environ["PATH"]]
        settings = [f"HOME={self.home}", f"KUBECONFIG={self.home}/kubeconfig"]
        self.prefix = [*self.node.prefix, "env", "-i", f"--chdir={ROOT}", *settings]
        self.prefix += [f"TMPDIR={self.home}", "PATH=" + ":".join(map(str, path))]
        self.prepare_node()
        self.start_api_server()
        self.start_containerd()
        wait_for(lambda: self.succeeds("kubectl", "get", "--raw=/readyz"), "the API server")
        access = f"--kubeconfig={self.home}/kubeconfig"
        for program in ["kube-controller-manager", "kube-scheduler"]:
            self.start(program, access, "--leader-elect=false", "--secure-port=0")
        config = self.write("kubelet.json", KUBELET)
        self.start("kubelet", access, f"--config={config}", f"--node-ip={NODE_ADDRESS}")
        self.kubectl("wait", "node/node1", "--for=create", "--timeout=60s")
        self.kubectl("wait", "node/node1", "--for=condition=Ready", "--timeout=60s")

    def write(self, name, content):
        file = self.home / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return file

    def start(self, program, *arguments, prefix=()):
        """Its log is kept apart, since it would bury the lab's."""
        with (self.lab.directory / f"{program}.log").open("wb") as log:
            self.lab.spawn([*self.prefix, *prefix, program, *arguments], stdout=log, stderr=log)

    def prepare_node(self):
        script = [f"ip link set lo up; ip address add {NODE_ADDRESS}/32 dev lo"]
        # Only the settings of the network are the sandbox's own.
        script.append("mount --bind /proc/sys/net /proc/sys/net; mount --rbind /proc/sys /proc/sys")
        script.append("mount -o remount,bind,ro /proc/sys")
        for name, value in KERNEL_SETTINGS.items():
            file = self.write(name.replace("/", "."), f"{value}\n")
            script.append(f"mount --bind {file} /proc/sys/{name}")
        script += [f"mount -t tmpfs -o mode=755 node /var/{name}" for name in ["lib", "log"]]
        self.node.shell("\n".join([*script, "mount --make-rshared /"]))

    def start_api_server(self):
        token, key = secrets.token_hex(16), self.home / "accounts.key"
        run("openssl", "genrsa", "-out", key, 2048)
        server = {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}
        access = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
        }
        self.write("kubeconfig", access).chmod(0o600)
        self.start("etcd", "--data-dir=/var/lib/etcd")
        self.start(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--cert-dir=/run/apiserver",
            "--bind-address=127.0.0.1",
            f"--advertise-address={NODE_ADDRESS}",
            f"--token-auth-file={self.write('tokens.csv', f'{token},admin,1,system:masters')}",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=198.51.100.0/24",
            "--service-account-issuer=lab",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--allow-privileged",
            "--kubelet-preferred-address-types=InternalIP",
            "--disable-admission-plugins=ServiceAccount",
        )

    def start_containerd(self):
        self.write("cni/pods.conflist", POD_NETWORK)
        config = self.write("containerd.toml", CONTAINERD.format(runtime=RUNTIME, home=self.home))
        with_runc = ["env", f"PATH={RUNTIME}/usr/bin:{RUNTIME}/usr/sbin"]
        self.start("containerd", f"--config={config}", prefix=with_runc)
        ctr = [RUNTIME / "usr/bin/ctr", "--namespace=k8s.io"]
        wait_for(lambda: self.succeeds(*ctr, "version"), "containerd")
        self.run(*ctr, "images", "import", f"--base-name={REPOSITORY}", shipped("*-oci.tar"))
        self.run(*ctr, "images", "import", self.make_image())

    def make_image(self):
        """One image is both the sandbox's and the trainers', which mount the machine's /usr."""
        root, archive = self.home / "root", self.home / "archive"
        shutil.copytree(WORKLOAD, root / "workload")
        libraries = [word for word in run("ldd", "/bin/sleep").split() if word.startswith("/")]
        for file in map(pathlib.Path, ["/bin/sleep", *libraries]):
            run("install", "-D", file, root / "usr" / str(file).removeprefix("/usr")[1:])
        for name in ["bin", "lib", "lib64"]:
            (root / name).symlink_to(f"usr/{name}")
        archive.mkdir()
        run("tar", "-C", root, "--mode=a+rX", "-cf", archive / "layer.tar", ".")
        digest = hashlib.sha256((archive / "layer.tar").read_bytes()).hexdigest()
        config = {
            "architecture": run("dpkg", "--print-architecture").strip(),
            "os": "linux",
            "config": {"Entrypoint": ["sleep", "infinity"], "Env": ["PATH=/usr/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        }
        names = ["localhost/pause:1", "localhost/trainer:1"]
        self.write("archive/config.json", config)
        manifest = {"Config": "config.json", "RepoTags": names, "Layers": ["layer.tar"]}
        self.write("archive/manifest.json", [manifest])
        run("tar", "-C", archive, "-cf", self.home / "image.tar", ".")
        return self.home / "image.tar"

    def run(self, *command, **options):
        return run(*self.prefix, *command, **options)

    def attempt(self, *command):
        """For a command that may fail, or whose output is not text."""
        words = [str(word) for word in [*self.prefix, *command]]
        return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True)

    def succeeds(self, *command):
        return self.attempt(*command).returncode == 0

    def kubectl(self, *arguments):
        return self.run("kubectl", *arguments)

    def create(self, manifest):
        text = json.dumps(manifest)
        return self.run("kubectl", "create", "--filename=-", input=text, stdin=None)

    def install_chart(self, *flags):
        """In the namespace whystall, or in place of what is there. It returns once it is ready."""
        if not self.succeeds("kubectl", "get", "namespace", "whystall"):
            self.kubectl("create", "namespace", "whystall")
            level = "pod-security.kubernetes.io/enforce=privileged"
            self.kubectl("label", "namespace", "whystall", level)
        image = f"--set=image.repository={REPOSITORY}"
        self.run("helm", "upgrade", "--install", "-n", "whystall", "whystall", CHART, image, *flags)
        self.kubectl("rollout", "status", "-n", "whystall", "ds/whystall", "--timeout=60s")

    IN_AGENT = ["kubectl", "exec", "-n", "whystall", "ds/whystall", "--"]

    def whystall(self, *arguments):
        return self.run(*self.IN_AGENT, "whystall", *arguments)

    def scrape(self):
        return Scrape(self.run("curl", "--silent", "--fail", "http://127.0.0.1:10470/metrics"))
