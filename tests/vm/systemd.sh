#!/bin/bash
# The packages under real systemd. tests/kernel/test_packages.py makes the root that this runs in.
# vm-qemu-args: -drive if=none,id=slow,driver=null-co,size=8G,read-zeroes=on,throttling.iops-total=20
# vm-qemu-args: -device virtio-blk-pci,drive=slow
set -exo pipefail
trap 'journalctl --no-pager --unit="whystall*"' ERR
CONFIG=/etc/whystall/whystall.yml

# await PATTERN [PORT]
await() {
  local -
  set +x
  for _ in {1..90}; do
    /run/vm/busybox wget -qO /tmp/metrics "http://127.0.0.1:${2:-10470}/metrics" || true
    if grep -E "^whystall_$1" /tmp/metrics; then return; fi
    sleep 1
  done
  grep -E '^whystall_(verdict|collector_up)' /tmp/metrics
  return 1
}

property() { systemctl show --value --property="$1" whystall; }

refuses() { if "$@"; then return 1; fi; }

: Installing starts the agent, and not as root.
modprobe virtio_blk
dpkg --install build/dist/*.deb
systemctl is-active whystall
agent=$(property MainPID)
[[ $(stat -c %u "/proc/$agent/status") != 0 && $(property MemoryMax) == $((512 << 20)) ]]
refuses systemctl is-active whystall-gnmi

: It finds, names and diagnoses the job of another user, and saves the stall.
install /bin/dd /tmp/pt_data_pin
SLURM_JOB_ID=7 setpriv --reuid=4343 /tmp/pt_data_pin of=/dev/null bs=64k iflag=direct </dev/vda &
reader=$!
await 'verdict\{.*workload="slurm/7".*reason="slow_device"'
modprobe -a nfs fuse
for collector in python block cgroup discovery net nfs; do
  await "collector_up\{collector=\"$collector\"\} 1"
done

: A reload takes a good file and refuses a bad one, in the same process.
echo 'probes: {targets: [127.0.0.1], protocol: icmp, rate: 10}' >$CONFIG
systemctl reload whystall
await 'path_up\{.*\} 1'
echo 'probes: {target: 127.0.0.2}' >$CONFIG
refuses systemctl reload whystall
await 'path_up\{.*\} 1'
echo 'collectors: {net: false, nfs: false, fuse: false}' >$CONFIG
await 'incidents_total\{.*\} [1-9]'
whystall incidents | grep slurm/7
kill $reader

: It sets uprobes for a command.
mkdir "$HOST/run/gpu"
printf '\4\0\0\0\20\0\0\0' >"$HOST/run/gpu/device"
checkout=${PWD#"$HOST"}
STAND_IN_GPU=/run/gpu LD_LIBRARY_PATH=$checkout/build/stand_in chroot "$HOST" python3 \
  "$checkout/tests/lab/workload/plain_loop.py" --truth=/run/gpu/truth --data=/usr/bin/python3 \
  --workers=0 --batch=1 --copy=pageable --copy-ms=100 &
until [[ -s $HOST/run/gpu/truth.$! ]]; do kill -0 $! && sleep 1; done
whystall diagnose --pid=$! --duration=3s
await 'cuda_calls_total\{.*\} [1-9]'

: It reads the stacks of that job, asleep and running.
whystall record --pid=$! --duration=6s --output=- >"$HOST/run/gpu/job.wsr"
chroot "$HOST" "$checkout/build/recording" stacks /run/gpu/job.wsr >/tmp/stacks
grep -m1 "read=$! clocked=$!" /tmp/stacks
grep -m1 'plain_loop.py:[1-9]' /tmp/stacks
kill $!

: The exporter starts with its example replaced, and reloads.
echo 'switches: [{name: a, address: "127.0.0.1:1", clear_text: true}]' >/etc/whystall/whystall-gnmi.yml
systemctl start whystall-gnmi
sed -i 's/name: a/name: b/' /etc/whystall/whystall-gnmi.yml
systemctl reload whystall-gnmi
await 'switch_up\{switch="b"\} 0' 10471
dpkg --remove whystall-gnmi
refuses systemctl is-active whystall-gnmi

: The watchdog has been fed all along, and replaces an agent that hangs, under lockdown too.
[[ $(property MainPID) == "$agent" && $(property WatchdogTimestampMonotonic) -gt $(property ActiveEnterTimestampMonotonic) ]]
mkdir /etc/systemd/system/whystall.service.d
printf '[Service]\nWatchdogSec=8\nRestartSec=0\n' >/etc/systemd/system/whystall.service.d/quick.conf
systemctl daemon-reload
systemctl restart whystall
echo integrity >/sys/kernel/security/lockdown
kill -STOP "$(property MainPID)"
for _ in {1..90}; do [[ $(property NRestarts) == 0 ]] || break; sleep 1; done
journalctl --unit=whystall | grep 'Watchdog timeout'
await 'collector_up\{collector="sched"\} 1'
systemctl stop whystall
[[ $(property Result) == success ]]

echo confidentiality >/sys/kernel/security/lockdown
refuses whystall doctor >/tmp/report
grep 'lockdown is at confidentiality' /tmp/report
