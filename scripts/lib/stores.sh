# shellcheck shell=bash

# Debian 12 has only Prometheus 2.
install_stores() {
  unpack_from_debian stores sid prometheus victoria-metrics
  build_collector
}

# The OpenTelemetry Collector, into $WHYSTALL_CACHE/otelcol. Only the program and the source that
# it came from are kept, and Go and the libraries are removed.
build_collector() {
  local source=tests/lab/otelcol/main.go built=$WHYSTALL_CACHE/otelcol root=$WHYSTALL_CACHE/debian-go
  ! cmp -s "$source" "$built/main.go" || return 0
  unpack_from_debian go sid golang-go golang-opentelemetry-collector-dev
  echo "Building the OpenTelemetry Collector in $built, which takes a minute or two" >&2
  install -D -m 644 "$source" "$root/usr/share/gocode/src/otelcol/main.go"
  mkdir -p "$built"
  # It is not optimised, to compile sooner.
  env GOROOT="$(realpath "$root/usr/lib/go")" GOPATH="$root/usr/share/gocode" GOCACHE="$root/tmp/cache" \
    XDG_CONFIG_HOME="$root/tmp" GO111MODULE=off GOTOOLCHAIN=local GOPROXY=off GOFLAGS= CGO_ENABLED=0 \
    "$root/usr/lib/go/bin/go" build -gcflags 'all=-N -l -dwarf=false' -ldflags '-s -w' -o "$built/otelcol" otelcol
  cp "$source" "$built"
  rm -rf "$root"
}
