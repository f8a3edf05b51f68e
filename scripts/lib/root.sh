# shellcheck shell=bash
# A minimal Debian 12 with no compiler, from the mirror that this machine's apt uses.

BASE_ROOT=$WHYSTALL_CACHE/root

# Makes it once, and downloads into its apt cache what the packages in build/dist, the image and the
# tests need.
prepare_base_root() {
  install_for image
  if [[ ! -e $BASE_ROOT.complete ]]; then
    local mirror
    mirror=$(debian_mirror)
    echo "Making a Debian root in $BASE_ROOT" >&2
    rm -rf "$BASE_ROOT"
    mkdir -p "$BASE_ROOT"
    unshare --mount debootstrap --variant=minbase bookworm "$BASE_ROOT" "$mirror" >/dev/null
    # With this machine's sources, its security updates come too.
    cp -r /etc/apt/sources.list* "$BASE_ROOT/etc/apt"
    [[ -e /etc/apt/sources.list ]] || rm "$BASE_ROOT/etc/apt/sources.list"
    cp /etc/hosts "$BASE_ROOT/etc"
    chroot "$BASE_ROOT" sh -ec 'apt-get -qq update; apt-get -qq upgrade; apt-get clean' &>/dev/null ||
      die "apt does not work in $BASE_ROOT"
    touch "$BASE_ROOT.complete"
  fi
  compgen -G 'build/dist/*.deb' >/dev/null || return 0
  cp build/dist/*.deb "$BASE_ROOT/tmp"
  chroot "$BASE_ROOT" sh -c 'apt-get -qq install --download-only --no-install-recommends /tmp/*.deb \
    libcurl4 ca-certificates kmod systemd' ||
    die "cannot download the packages' dependencies; if $BASE_ROOT is old, remove $BASE_ROOT.complete"
  rm "$BASE_ROOT"/tmp/*.deb
}
