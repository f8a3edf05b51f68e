#!/bin/bash
# What runs on each of Debian's kernels, with pure cgroup v2. An emulated CPU is slow, so the delays
# that are planted here are long. Arguments go to pytest in place of the usual choice.
set -ex
export PYTHONPATH=tests PYTHONDONTWRITEBYTECODE=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 WHYSTALL_GUEST=1
modprobe -a loop fuse ext4 crc32c_generic veth bridge bonding sch_netem sch_tbf nf_tables \
  nft_numgen dm-delay raid0 configfs nvme-tcp nvmet-tcp

[[ $# -eq 0 ]] || exec /usr/bin/python3 -m kernel "$@"
/usr/bin/python3 -m kernel -rP -m "guest_only or guest_too"
for fault in cpu_quota memory_limit; do
  /usr/bin/python3 -m lab.demo "$fault" --duration=3s
done
