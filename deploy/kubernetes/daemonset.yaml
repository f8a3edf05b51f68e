# One agent on each node, with the default settings. The chart in ../helm has the options.
# Its namespace must allow privileged pods, and the image be named as your registry has it.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: whystall
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: whystall}
  template:
    metadata:
      labels: {app.kubernetes.io/name: whystall}
    spec:
      hostPID: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      # runtimeClassName: nvidia  # for NVML, where that is not the default
      # nodeSelector: {nvidia.com/gpu.present: "true"}  # that runtime fails on other nodes
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: whystall
          image: whystall:0.1.0
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          ports:
            - {name: metrics, containerPort: 10470}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}}
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            # The usual profiles keep a container from looking at the processes of others.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, NET_RAW, SYS_ADMIN]
          volumeMounts:
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            - {name: socket, mountPath: /run/whystall}
            - {name: incidents, mountPath: /var/lib/whystall}
            - {name: tmp, mountPath: /tmp}
            - {name: runtime, mountPath: /var/lib/containerd/io.containerd.metadata.v1.bolt, readOnly: true}
      volumes:
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        # Only the names in these two are read.
        - {name: pod-logs, hostPath: {path: /var/log/pods}}
        - {name: container-logs, hostPath: {path: /var/log/containers}}
        - {name: socket, hostPath: {path: /run/whystall, type: DirectoryOrCreate}}
        - {name: incidents, hostPath: {path: /var/lib/whystall, type: DirectoryOrCreate}}
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 128Mi}}
        # For the labels of pods, which say what Job they belong to.
        - {name: runtime, hostPath: {path: /var/lib/containerd/io.containerd.metadata.v1.bolt}}
