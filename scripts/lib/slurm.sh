# shellcheck shell=bash

# Debian 12's Slurm runs on cgroup v1, and the newest on v2.
install_slurm() {
  unpack_from_debian slurm-old bookworm slurmctld slurmd slurm-client munge python3
  unpack_from_debian slurm-new sid slurmctld slurmd slurm-client munge python3
}
