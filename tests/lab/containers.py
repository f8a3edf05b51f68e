"""Runs the containers of a Kubernetes manifest under runc, as a kubelet would."""

import json
import os
import pathlib
import types

from lab.cgroups import MOUNT, V2, remove
from lab.jobs import WORKLOAD
from lab.roots import shipped
from lab.system import WHYSTALL, run, wait_for

POD_UID = "0a1b2c3d-1111-2222-3333-444455556666"


def bind(source, destination, is_read_only=True):
    options = ["rbind", "ro" if is_read_only else "rw"]
    return {
        "type": "bind",
        "source": str(source),
        "destination": str(destination),
        "options": options,
    }


def capability_sets(names, kinds=("bounding", "effective", "permitted")):
    return {kind: ["CAP_" + name for name in names] for kind in kinds}


class Node:
    """The lab's network is the node's. So are the cgroups; other host paths are made afresh."""

    def __init__(self, lab):
        self.lab, self.files = lab, lab.new_directory("node")
        self.runc = ["runc", f"--root={self.files}/runc"]
        self.count = 0
        lab.cleanup.callback(self.remove_cgroups)
        version, layout = run(WHYSTALL, "--version").split()[1], lab.new_directory("oci")
        run("tar", "-C", layout, "-xf", shipped("*-oci.tar"))
        run("umoci", "unpack", f"--image={layout}:{version}", layout / "bundle")
        self.image = layout / "bundle"

    def host_path(self, path):
        if path == str(MOUNT):
            return MOUNT
        directory = self.files / path.lstrip("/")
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    def remove_cgroups(self):
        """runc removes the cgroup of a container, but not the parents that it made."""
        for top in list(MOUNT.glob(f"**/whystall-node-{os.getpid()}")):
            for directory, _, _ in os.walk(top, topdown=False):
                remove(pathlib.Path(directory))

    def start(self, spec, namespaces, pod, resources=None):
        """`namespaces` maps a kind to the PID of one that is in it, or to None for a new one."""
        self.count += 1
        name, bundle = f"{self.count:064x}", self.lab.new_directory("bundle")
        cgroup = f"whystall-node-{os.getpid()}/kubepods/pod{pod}/{name}"
        spec["linux"]["cgroupsPath"] = ("/" if V2 else "") + cgroup
        spec["linux"].setdefault("resources", {}).update(resources or {})
        spec["linux"]["namespaces"] = [
            {"type": kind, **({"path": f"/proc/{pid}/ns/{kind}"} if pid else {})}
            for kind, pid in {"mount": None, "uts": None, "cgroup": None, **namespaces}.items()
        ]
        spec["process"]["terminal"] = False
        (bundle / "config.json").write_text(json.dumps(spec))
        pid_file = bundle / "pid"
        runner = self.lab.spawn(
            [*self.runc, "run", "--bundle", bundle, "--pid-file", pid_file, name]
        )
        self.lab.cleanup.callback(run, *self.runc, "delete", "--force", name)
        wait_for(lambda: pid_file.exists() or runner.poll() is not None, "the container")
        return types.SimpleNamespace(
            name=name, pid=int(pid_file.read_text()), prefix=[*self.runc, "exec", name]
        )

    def image_spec(self):
        spec = json.loads((self.image / "config.json").read_text())
        spec["root"]["path"] = str(self.image / "rootfs")
        return spec

    def start_trainer_container(self, pod=POD_UID):
        """An idle container for lab.job(host=...), with the host's Python and its own user."""
        root, spec = self.lab.new_directory("rootfs"), self.image_spec()
        root.chmod(0o755)
        for name in ["bin", "lib", "lib64"]:
            (root / name).symlink_to(f"usr/{name}")
        spec["root"]["path"] = str(root)
        spec["mounts"] += [bind("/usr", "/usr"), bind(WORKLOAD, WORKLOAD)]
        spec["mounts"].append(bind(self.lab.directory, self.lab.directory, is_read_only=False))
        kinds = ["bounding", "effective", "permitted", "inheritable", "ambient"]
        spec["process"].update(
            args=["sleep", "infinity"],
            user={"uid": 4343, "gid": 4343},
            capabilities=capability_sets(["DAC_OVERRIDE"], kinds),  # the lab's files are root's
        )
        spec["process"]["env"].append("PYTHONDONTWRITEBYTECODE=1")
        container = self.start(spec, {"pid": None, "ipc": None}, pod)
        (self.host_path("/var/log/pods") / f"ml_training_{pod}").mkdir()
        logs = self.host_path("/var/log/containers")
        (logs / f"training_ml_trainer-{container.name}.log").touch()
        return container

    def volume(self, volume, config_maps):
        if "hostPath" in volume:
            return self.host_path(volume["hostPath"]["path"])
        directory = self.lab.new_directory("volume")
        if "configMap" in volume:
            for name, text in config_maps[volume["configMap"]["name"]].items():
                (directory / name).write_text(text)
        return directory

    def start_agent(self, pod_spec, beside=None, config_maps=None):
        """With all that the manifest gives it and no more. `beside` is a container of its pod."""
        everyone = pod_spec.get("initContainers", []) + pod_spec["containers"]
        [container] = [one for one in everyone if one["name"] == "whystall"]
        security, spec = container["securityContext"], self.image_spec()
        assert security["capabilities"]["drop"] == ["ALL"] and not security.get("privileged")
        process = spec["process"]
        process["args"][1:] = container.get("args", process["args"][1:])
        process["capabilities"] = capability_sets(security["capabilities"]["add"])
        process["user"] = {"uid": security["runAsUser"], "gid": 0}
        spec["root"]["readonly"] = security["readOnlyRootFilesystem"]
        volumes = {volume["name"]: volume for volume in pod_spec["volumes"]}
        for mount in container["volumeMounts"]:
            path, source = mount["mountPath"], self.volume(volumes[mount["name"]], config_maps)
            spec["mounts"] = [usual for usual in spec["mounts"] if usual["destination"] != path]
            spec["mounts"].append(bind(source, path, mount.get("readOnly", False)))

        namespaces = {"ipc": None}
        if not pod_spec.get("hostPID"):
            namespaces["pid"] = beside.pid if pod_spec.get("shareProcessNamespace") else None
        limit = int(container["resources"]["limits"]["memory"].removesuffix("Mi")) << 20
        pod = POD_UID if beside else POD_UID.replace("0a", "ff")
        return self.start(spec, namespaces, pod, {"memory": {"limit": limit}})
