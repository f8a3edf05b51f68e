# shellcheck shell=bash

install_kubernetes() {
  install_from_conda kubernetes kubernetes-server kubernetes-node kubernetes-client etcd
  unpack_from_debian containerd bookworm containerd runc containernetworking-plugins
}
