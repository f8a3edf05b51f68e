# Settings for `whystall agent --config.file FILE`, with their defaults. Flags override them.
web:
  listen_address: ":10470"

verdict:
  threshold: 0.1  # a job that loses less than this share of its time is healthy
  window: 10s     # how far back whystall_verdict looks; 1s to 5m
  probe: true     # may probe a server that a job is stalled on, to tell it from the network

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
