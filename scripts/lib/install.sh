# shellcheck shell=bash
# What each task needs from Debian 12.

declare -A PACKAGES=(
  [build]="g++ cmake ninja-build pkgconf clang-16 bpftool libbpf-dev libelf-dev zlib1g-dev
           libcli11-dev libexpected-dev libfmt-dev libspdlog-dev libmicrohttpd-dev libyaml-cpp-dev
           nlohmann-json3-dev prometheus-cpp-dev"
  [lab]="libgtest-dev libgmock-dev libfuse3-dev fuse3 python3 e2fsprogs fio iproute2 mount
         curl iperf3 nftables nginx-light openssl rclone"
  [torch]="python3-torch"
  [lint]="black clang-format-16 clang-tidy-16 flake8 mypy shellcheck"
  [test]="ccache prometheus python3-pytest qemu-system-x86 busybox-static cpio kmod xz-utils zstd
          dmsetup nfs-kernel-server nvme-cli"
  [bench]="bpftrace libbpf-tools sockperf"
)

is_installed() {
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# install_for TASK...
install_for() {
  local task package missing=()
  command -v dpkg-query >/dev/null || return 0 # elsewhere, CMake names what is missing
  for task; do
    for package in ${PACKAGES[$task]}; do
      is_installed "$package" || missing+=("$package")
    done
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  [[ $EUID -eq 0 ]] || die "first run: sudo apt-get install ${missing[*]}"

  echo "Installing ${missing[*]}" >&2
  # The tests start a Prometheus of their own, so its service must not start. Masking it in /run
  # lasts until the next boot, and it is disabled below.
  local quiet_service=false
  if [[ " ${missing[*]} " == *" prometheus "* && -d /run/systemd/system ]]; then
    quiet_service=true
    systemctl mask --runtime --quiet prometheus.service
  fi
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
  if $quiet_service; then
    systemctl unmask --runtime --quiet prometheus.service
    systemctl disable --quiet prometheus.service
  fi
}

# Debian's PyTorch is old and names no threads. Where micromamba is present, add a current one.
install_torch() {
  local prefix=$WHYSTALL_CACHE/conda-torch
  install_for torch
  if [[ ! -e $prefix/.complete ]] && command -v micromamba >/dev/null; then
    echo "Installing pytorch-cpu from conda-forge in $prefix" >&2
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge pytorch-cpu numpy >/dev/null
    touch "$prefix/.complete"
  fi
}
