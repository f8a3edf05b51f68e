# shellcheck shell=bash
# What each task needs from Debian 12.

declare -A PACKAGES=(
  [build]="g++ cmake ninja-build pkgconf clang-16 bpftool libbpf-dev libelf-dev zlib1g-dev
           libcli11-dev libexpected-dev libfmt-dev libspdlog-dev libmicrohttpd-dev libyaml-cpp-dev
           libzstd-dev nlohmann-json3-dev libcurl4-openssl-dev libprotozero-dev
           libcrypt-dev libgnutls28-dev prometheus-cpp-dev"
  [gnmi]="libgrpc-dev"
  [lab]="libgtest-dev libgmock-dev libfuse3-dev fuse3 python3 e2fsprogs fio iproute2 mount
         libaio1 liburing2
         apache2-utils curl iperf3 mtr-tiny nftables nginx-light openssl rclone traceroute
         iputils-tracepath"
  [fuzz]="libclang-rt-16-dev llvm-16"
  [package]="debhelper make"
  [image]="debootstrap umoci"
  [arm64]="g++-aarch64-linux-gnu qemu-system-arm cpio kmod xz-utils"
  [torch]="python3-torch"
  [lint]="black clang-format-16 clang-tidy-16 flake8 mypy shellcheck"
  [test]="ccache prometheus python3-pytest qemu-system-x86 busybox-static cpio kmod xz-utils zstd
          chromium dmsetup ethtool ibverbs-providers nfs-kernel-server nvme-cli perftest tmux
          protobuf-compiler python3-grpcio python3-protobuf python3-pyelftools sockperf
          bpftrace fish lintian man-db python3-yaml runc systemd zsh"
  [bench]="bpftrace libbpf-tools time"
)

# The services that packages start, dependencies of ours included.
SERVICES=(prometheus.service nginx.service nfs-server.service rpcbind.{service,socket} iperf3.service)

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
  # The lab starts servers of its own, so those that we install must not listen on this host.
  # A mask in /run holds them back now, and disabling them does so after the next boot.
  local unit units=() status=0
  if [[ -d /run/systemd/system ]]; then
    for unit in "${SERVICES[@]}"; do
      systemctl cat "$unit" &>/dev/null || units+=("$unit") # one that exists is the user's
    done
  fi
  apt-get -qq update
  [[ ${#units[@]} -eq 0 ]] || systemctl mask --runtime --quiet "${units[@]}"
  DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" \
    >/dev/null || status=$?
  for unit in "${units[@]}"; do
    systemctl unmask --runtime --quiet "$unit"
    systemctl disable --quiet "$unit" 2>/dev/null || true # not every task brings every service
  done
  return "$status"
}

# install_from_conda NAME PACKAGE...: into $WHYSTALL_CACHE/conda-NAME, where micromamba is present.
install_from_conda() {
  local prefix=$WHYSTALL_CACHE/conda-$1
  shift
  if [[ ! -e $prefix/.complete ]] && command -v micromamba >/dev/null; then
    echo "Installing $* from conda-forge in $prefix" >&2
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@" >/dev/null
    touch "$prefix/.complete"
  fi
}

# Debian has no Helm, and no OTLP decoder and no gRPC client to check ours against.
install_checkers() {
  install_from_conda checkers grpcurl opentelemetry-proto
  install_from_conda helm kubernetes-helm
}

# Debian's PyTorch is old and names no threads. Where micromamba is present, add a current one.
install_torch() {
  install_for torch
  install_from_conda torch pytorch-cpu numpy
}

# The libraries of `scripts/accuracy libraries`. Without the pins, transformers falls back to 4.
install_libraries() {
  install_from_conda libraries python=3.12 pytorch-cpu torchvision lightning 'transformers>=5' \
    'datasets>=4' accelerate webdataset boto3 's3fs>=2025' h5py python-lmdb tensorboard \
    tensorboardx torchdata pillow ray-core=2.54 py-spy
  install_from_conda tensorflow python=3.12 tensorflow-cpu jax 'jaxlib=*=cpu*' pillow
}

# Every CPython whose stacks whystall reads.
install_pythons() {
  local version
  for version in 3.9 3.10 3.11 3.12 3.13 3.14; do
    install_from_conda "python$version" "python=$version"
  done
}

# unpack_from_debian NAME SUITE PACKAGE...: into $WHYSTALL_CACHE/debian-NAME, with all that they
# depend on. The suite need not be this machine's, so apt gets a state of its own. No package's
# script runs, and so no server starts.
unpack_from_debian() {
  local root=$WHYSTALL_CACHE/debian-$1 suite=$2 state folder package
  shift 2
  [[ $(cat "$root/.complete" 2>/dev/null) != "$suite $*" ]] || return 0
  echo "Unpacking $* of Debian $suite in $root" >&2
  rm -rf "$root"
  state=$root/.apt
  mkdir -p "$state"/{lists/partial,archives/partial,empty} "$root"/{etc,proc,sys,dev,run,tmp}
  for folder in bin sbin lib lib64; do
    mkdir -p "$root/usr/$folder"
    ln -s "usr/$folder" "$root/$folder"
  done
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $suite main" \
    >"$state/sources.list"
  touch "$state/status"
  local apt=(apt-get -qq -o Acquire::Languages=none -o APT::Sandbox::User=root -o "Dir::Cache=$state"
    -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status"
    -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/empty")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends bash dash coreutils util-linux grep sed "$@"
  for package in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" |
      tar -x -C "$root" --keep-directory-symlink --exclude=./usr/share/{doc,man,locale,info}
  done
  rm -rf "$state"
  echo "$suite $*" >"$root/.complete"
}

debian_mirror() {
  # shellcheck disable=SC2016 # apt's own syntax
  apt-get indextargets --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p | grep . ||
    die "apt knows no mirror of Debian 12: run apt-get update"
}
