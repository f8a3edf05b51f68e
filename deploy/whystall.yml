# Settings for `whystall agent --config.file FILE`, with their defaults. Flags override them.
web:
  listen_address: ":10470"

verdict:
  threshold: 0.1  # a job that loses less than this share of its time is healthy
  window: 10s     # how far back whystall_verdict looks; 1s to 5m
  probe: true     # may probe a server that a job is stalled on, and trace the path to it

# Paths that the agent traces all the time.
probes:
  targets: []      # up to 16 names or addresses
  rate: 200        # probes a second over all targets; 10 to 5000
  window: 1m       # how far back findings look; 10s to 5m
  protocol: udp    # or icmp or tcp
  # flows: 16      # 1 for ICMP
  # port: 33434    # 80 for TCP
  dscp: 0
  size: 64
  max_ttl: 30
  # source: 10.0.1.2
  # interface: eth0
  # The rules, for these and for the traces that diagnose runs.
  loss_warning: 0.001
  loss_critical: 0.01
  latency_step: 2ms
  first_hop: 1ms

jobs:
  cgroups: []        # watch these as well as the jobs that are discovered
  keep_finished: 5m  # how long a finished job's series stay; 1s to 24h
  # An environment variable whose value names the job in all of its pods.
  # kubernetes_key: JOB_NAME

# A collector that is not named runs where it can. true: refuse to start without it. false: off.
collectors:
  # sched: true
  # block: true
  # cgroup: true
  # discovery: true
  # net: true
  # nfs: true
  # fuse: true

# Where the host's files are, when the agent runs in a container.
path:
  procfs: /proc
  sysfs: /sys
  pod_logs: /var/log  # holds the kubelet's pods/ and containers/
