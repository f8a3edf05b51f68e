#!/bin/bash
# What runs on each of Debian's kernels, with pure cgroup v2. An emulated CPU is slow, so this checks
# loading, counts and reasons, and no timing.
set -ex
export PYTHONPATH=tests PYTHONDONTWRITEBYTECODE=1
modprobe -a loop fuse ext4 crc32c_generic

/usr/bin/python3 -m kernel -k "mq-deadline-no-wbt or borrow or each_kind_of_file_wait"
for fault in slow_disk io_limit cpu_quota; do
  /usr/bin/python3 -m lab.demo "$fault" --duration=3s
done
