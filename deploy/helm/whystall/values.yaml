# scripts/image makes the image. Push it to your registry, and name that here.
image:
  repository: whystall
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The agent's settings, as in deploy/whystall.yml. The pod gets only the capabilities that they need:
# with the nfs, fuse, cuda and python collectors and verdict.probe all false, it has no SYS_ADMIN.
config: {}

port: 10470
# A Secret whose web.yml is the --web.config.file, beside the certificates that it names.
webConfigSecret: ""

# The agent learns which Job a pod belongs to from the runtime's records, which it mounts read-only.
containerRuntime:
  name: containerd  # or cri-o, or other for no such mount
  root: ""          # if it is not /var/lib/containerd, or /run/containers/storage for CRI-O

# For NVML, the runtime must be NVIDIA's, or else see values-gke.yaml. The pod asks for no GPU.
runtimeClassName: ""
priorityClassName: ""
# With that runtime the pod cannot start on a node with no GPU, so select those that have one.
nodeSelector: {}
affinity: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
podAnnotations: {}
env: []
extraVolumes: []
extraVolumeMounts: []
# It gives the pod every device, for nodes where no runtime hands it the GPUs.
privileged: false
resources:
  requests: {cpu: 20m, memory: 128Mi}
  limits: {memory: 512Mi}

# It is made where the cluster has the Prometheus Operator.
podMonitor:
  enabled: true
  interval: 15s
  labels: {}    # those that your Prometheus selects by, such as release
  endpoint: {}  # more fields, such as scheme, tlsConfig and basicAuth
