# Settings for `whystall agent --config.file FILE`, with their defaults. Flags override them.
# SIGHUP, or `systemctl reload whystall`, takes over a change, unless it is marked "restart".
web:
  listen_address: ":10470"  # restart
  # config_file: /etc/whystall/web.yml  # TLS and passwords, as for any Prometheus exporter

verdict:
  threshold: 0.1  # a job that loses less than this share of its time is healthy
  window: 10s     # how far back whystall_verdict looks, unless a stall is new; 1s to 5m
  probe: true     # may probe a server that a job is stalled on, and trace the path to it

# How diagnose, record and top reach the agent.
control:
  socket: /run/whystall/agent.sock  # restart
  # group: sre  # its members may see the whole node, as root may
  owners: true  # anyone else may ask about their own jobs

recorder:
  state_dir: /var/lib/whystall
  memory: 4MiB            # for the history; 256KiB to 1GiB; restart
  history: 1h             # and no older than this; 1m to 24h; restart
  disk: 256MiB            # for incidents; who takes most loses the oldest
  before: 30s             # what an incident holds on either side; up to 10m
  after: 10s
  repeat_after: 10m       # until the same trouble is saved again
  incidents_per_hour: 20  # 0 saves none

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

# Probes between agents. They take dscp, size, max_ttl, source and interface from above.
mesh:
  # peers_file: /etc/whystall/peers.json  # Prometheus file-SD, or Slurm host lists
  # hosts: gpu[001-128]                   # in its place
  # self: gpu001-ib                       # this node in the list, if that is not its name or address
  responder: false  # answer the peers, which tells outbound loss from return loss
  port: 10472       # the same on every node; the flows use the ports above it
  peers: 4          # even, from 2 to 16
  flows: 8          # to each peer; up to 32
  rate: 50          # probes a second over all peers; 10 to 1000
  retrace: 1m       # 5s to 1h

# What is left out here is taken from the OTEL_* variables. With no endpoint, nothing is pushed.
otlp:
  # endpoint: https://collector:4318
  # interval: 15s         # 100ms to 1h
  # fast_interval: 100ms  # for the fast RDMA counters; they go with the rest if this is not set
  # timeout: 10s
  # headers_file: /etc/whystall/otlp-headers  # name=value on each line
  # ca_file: /etc/whystall/ca.pem
  # cert_file: /etc/whystall/client.pem
  # key_file: /etc/whystall/client.key
  queue: 4MiB  # of requests that wait; 64KiB to 1GiB

# The most CPU that the agent and its BPF programs take together. Above it they shed detail.
cpu:
  # The default is 5% and 0.25% for each CPU, and never thins the measurement of the stall itself.
  # ceiling: 10%  # of one core, or cores as a number; from 0.2%

jobs:
  cgroups: []        # watch these as well as the jobs that are discovered
  keep_finished: 5m  # how long a finished job's series stay; 1s to 24h
  # An environment variable whose value names the job in all of its pods; restart.
  # kubernetes_key: JOB_NAME

# What your own Python code is for, beside the libraries that whystall knows. Each entry is "FILE",
# "FILE:FUNCTION" or ":FUNCTION". FILE is the end of a path, or a folder if it ends in a slash, and
# FUNCTION has no class. Up to 256 entries in all. Restart.
phases:
  input: []        # where the trainer asks for a batch, such as "train.py:next_batch"
  loader: []       # what makes batches, such as "my_project/data/"
  checkpoint: []
  logging: []
  other_ranks: []  # where it waits for them
  compute: []

cuda:
  time_calls: true  # false: count calls, and probe no call site; restart

gpfs:
  # GPFS's monitor, which tells its servers' time from the network's. It must run as root. Restart.
  # mmpmon: /usr/lpp/mmfs/bin/mmpmon

# In both lists, * matches any text. Restart.
rdma:
  exclude: []           # devices whose files are never opened
  ethtool_counters: []  # to export besides the pauses, discards and bit errors of mlx5

# A collector that is not named runs where it can. true: refuse to start without it. false: off.
# Restart.
collectors:
  # sched: true
  # python: true
  # block: true
  # cgroup: true
  # discovery: true
  # net: true
  # nfs: true
  # fuse: true
  # lustre: true
  # gpfs: true
  # gpu: true
  # rdma: true
  # cuda: true  # off in the agent unless it is named

# Where the host's files are, when the agent runs in a container. Restart.
path:
  procfs: /proc
  sysfs: /sys
  pod_logs: /var/log  # holds the kubelet's pods/ and containers/
  containerd: /var/lib/containerd  # its root, which has the labels of pods
