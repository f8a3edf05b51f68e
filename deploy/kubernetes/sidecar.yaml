# An agent for one pod. It sees that pod's processes, and numbers them as the pod does.
apiVersion: v1
kind: Pod
metadata:
  name: training
spec:
  shareProcessNamespace: true
  restartPolicy: Never
  # runtimeClassName: nvidia  # where that is not the default
  initContainers:
    - name: whystall
      image: whystall:0.1.0
      # As a sidecar it ends with the job. With no probe, the job waits only for it to be pulled and started.
      restartPolicy: Always
      env:
        # For NVML. It shows this container every GPU of the node, so leave it out among strangers.
        - {name: NVIDIA_VISIBLE_DEVICES, value: all}
        - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
      ports:
        - {name: metrics, containerPort: 10470}
      # Equal, or a Guaranteed pod would turn Burstable and lose its exclusive cores.
      resources:
        requests: {cpu: 500m, memory: 512Mi}
        limits: {cpu: 500m, memory: 512Mi}
      securityContext:
        runAsUser: 0
        readOnlyRootFilesystem: true
        # The usual profiles keep a container from looking at the processes of others.
        appArmorProfile: {type: Unconfined}
        seLinuxOptions: {type: spc_t}
        capabilities:
          drop: [ALL]
          # Add SYS_ADMIN for NFS and FUSE as modules, for CUDA before Linux 6.10, and for the stacks
          # of running Python code where kernel.perf_event_paranoid is above 2, as on Debian.
          add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, NET_RAW]
      volumeMounts:
        - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
        - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
        - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
        - {name: socket, mountPath: /run/whystall}
        - {name: incidents, mountPath: /var/lib/whystall}
        - {name: tmp, mountPath: /tmp}
        - {name: pod, mountPath: /etc/whystall-pod, readOnly: true}
  containers:
    - name: trainer
      image: your-training-image
      command: [python, train.py]
      resources:
        limits: {nvidia.com/gpu: 1}
  volumes:
    - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
    # Only the names in these two are read.
    - {name: pod-logs, hostPath: {path: /var/log/pods}}
    - {name: container-logs, hostPath: {path: /var/log/containers}}
    - {name: socket, emptyDir: {}}
    - {name: incidents, emptyDir: {}}
    - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 128Mi}}
    # The labels say what Job the pod belongs to.
    - name: pod
      downwardAPI:
        items:
          - {path: uid, fieldRef: {fieldPath: metadata.uid}}
          - {path: labels, fieldRef: {fieldPath: metadata.labels}}
