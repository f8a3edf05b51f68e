# shellcheck shell=bash

# Debian 12 has only Prometheus 2.
install_stores() {
  unpack_from_debian stores sid prometheus victoria-metrics
}
