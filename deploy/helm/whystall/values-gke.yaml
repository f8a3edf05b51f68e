# For GKE's own GPU nodes, which have no NVIDIA runtime to lend a pod the driver and the devices.
privileged: true
extraVolumes:
  - {name: nvidia, hostPath: {path: /home/kubernetes/bin/nvidia}}
extraVolumeMounts:
  - {name: nvidia, mountPath: /usr/local/nvidia, readOnly: true}
env:
  - {name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64}
# Only the nodes with a GPU have this label. Its value is the GPU's model.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: cloud.google.com/gke-accelerator, operator: Exists}
