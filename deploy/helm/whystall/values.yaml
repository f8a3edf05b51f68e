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

# For NVML, the runtime must be NVIDIA's. The pod asks for no GPU.
runtimeClassName: ""
priorityClassName: ""
# With that runtime the pod cannot start on a node with no GPU, so select those that have one.
nodeSelector: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
podAnnotations: {}
env: []
resources:
  requests: {cpu: 20m, memory: 128Mi}
  limits: {memory: 512Mi}

# It is made where the cluster has the Prometheus Operator.
podMonitor:
  enabled: true
  interval: 15s
  labels: {}    # those that your Prometheus selects by, such as release
  endpoint: {}  # more fields, such as scheme, tlsConfig and basicAuth
