"""Training pods on the lab's Kubernetes, and the truth that they record."""

from lab.clock import Clock
from lab.jobs import NAMED, STACKS
from lab.system import wait_for

# Its workers need 0.4 cores to keep up.
HUNGRY = {"decode_ms": 2, "step_ms": 40}


class Training:
    """The pods of one manifest. `spec` is their specification, which a test may change before it
    calls job(), pod() or start(). They run as an ordinary user, with a limit of `cpu`.
    `options` are those of workload/common.py."""

    def __init__(
        self, cluster, namespace="default", cpu=None, variables=None, stack="plain", **options
    ):
        self.cluster, self.namespace, self.made = cluster, namespace, []
        self.folder = cluster.lab.new_directory("training")
        self.folder.chmod(0o777)
        (self.folder / "data").write_bytes(bytes(1 << 20))
        (self.folder / "data").chmod(0o644)
        if not cluster.succeeds("kubectl", "get", "namespace", namespace):
            cluster.kubectl("create", "namespace", namespace)

        command = [STACKS[stack].python, f"/workload/{STACKS[stack].script}", "--data=/work/data"]
        command += ["--truth=/work/truth.$(POD)", f"--name-hex={NAMED}"]
        command += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        own_name = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
        given = [{"name": name, "value": str(value)} for name, value in (variables or {}).items()]
        self.container = {
            "name": "trainer",
            "image": "localhost/trainer:1",
            "command": command,
            "env": [own_name, *given],
            # With the usual request, which is the limit, few pods would fit on a small machine.
            "resources": {"requests": {"cpu": "10m"}, "limits": {"cpu": cpu} if cpu else {}},
            "securityContext": {"runAsUser": 4343},
            "volumeMounts": [],
        }
        self.spec = {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "containers": [self.container],
            "volumes": [],
        }
        self.count = 0
        self.mount("/work", hostPath={"path": str(self.folder)}).mount("/tmp", emptyDir={})
        for prefix in {"/usr", STACKS[stack].python.partition("/bin/")[0]}:
            self.mount(prefix, is_read_only=True, hostPath={"path": prefix})

    def mount(self, path, is_read_only=False, **volume):
        name = f"volume{len(self.spec['volumes'])}"
        self.spec["volumes"].append({"name": name, **volume})
        mount = {"name": name, "mountPath": path, "readOnly": is_read_only}
        self.container["volumeMounts"].append(mount)
        return self

    def start(self, version, kind, metadata, spec, pods):
        metadata = {**metadata, "namespace": self.namespace}
        manifest = {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
        self.made.append(self.cluster.create(manifest).split()[0])
        self.count += pods
        return self

    def job(self, name, pods=1, mode="Indexed", labels=None):
        template = {"metadata": {"labels": labels or {}}, "spec": self.spec}
        spec = {"completionMode": mode, "completions": pods, "parallelism": pods}
        return self.start("batch/v1", "Job", {"name": name}, {**spec, "template": template}, pods)

    def pod(self, **metadata):
        return self.start("v1", "Pod", metadata, self.spec, 1)

    def clocks(self):
        """By the name of the pod."""
        files = sorted(self.folder.glob("truth.*"))
        return {file.name.split(".")[1]: Clock.parse(file.read_text()) for file in files}

    def await_training(self):
        def count_training():
            return sum(len(clock.phases["next"]) >= 6 for clock in self.clocks().values())

        try:
            wait_for(lambda: count_training() == self.count, f"{self.made} to start training", 60)
        except TimeoutError:
            for command in [["get", "events"], *(["logs", name] for name in self.made)]:
                print(
                    self.cluster.attempt("kubectl", "-n", self.namespace, *command).stdout.decode()
                )
            self.delete()
            raise
        return self

    def delete(self):
        if made := self.made:
            self.made = []
            self.cluster.kubectl("delete", "-n", self.namespace, "--cascade=foreground", *made)

    def __enter__(self):
        return self.await_training()

    def __exit__(self, *_):
        self.delete()
