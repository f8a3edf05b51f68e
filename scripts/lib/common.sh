# shellcheck shell=bash
# Sourced by every script. It moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

export PATH=$PATH:/usr/sbin:/sbin
export PYTHONDONTWRITEBYTECODE=1
export WHYSTALL_CACHE=${WHYSTALL_CACHE:-/var/cache/whystall}
# Debian's packages serve this interpreter, whichever one is first on the PATH.
PYTHON=/usr/bin/python3

# shellcheck source=scripts/lib/install.sh
source scripts/lib/install.sh

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

need_root() {
  [[ $EUID -eq 0 ]] || die "this loads BPF programs and mounts filesystems: run it with sudo"
}

# build_in DIRECTORY "TARGET..." [CMAKE OPTION...]
build_in() {
  local directory=$1 targets=$2
  shift 2
  if command -v ccache >/dev/null; then
    export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1 CMAKE_CXX_COMPILER_LAUNCHER=ccache
  fi
  cmake -S . -B "$directory" -G Ninja --log-level=WARNING "$@" >/dev/null
  # shellcheck disable=SC2086 # a list
  cmake --build "$directory" --parallel "$(nproc)" --target $targets
  hand_back_build
}

# Under sudo, leave a tree that its owner can build in again. A build beside this one may remove a
# file meanwhile, which is no failure.
hand_back_build() {
  [[ -z ${SUDO_UID:-} ]] || chown -Rf "$SUDO_UID:${SUDO_GID:-}" build || true
}

built_version() {
  build/whystall --version | cut -d ' ' -f 2
}

build_lab() {
  install_for build lab
  build_in build "whystall lab_tools" -DWHYSTALL_TESTS=ON
}

# run_module NAME [ARGUMENT...]: a Python module of tests/
run_module() {
  PYTHONPATH=tests "$PYTHON" -m "$@"
}
