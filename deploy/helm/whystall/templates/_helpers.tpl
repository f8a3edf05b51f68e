{{- define "whystall.name" -}}
{{- ternary .Release.Name (printf "%s-whystall" .Release.Name) (contains "whystall" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "whystall.labels" -}}
app.kubernetes.io/name: whystall
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* docs/deployment.md has the reasons. */}}
{{- define "whystall.capabilities" -}}
{{- $config := .Values.config | default dict -}}
{{- $collectors := $config.collectors | default dict -}}
{{- $cuda := dig "cuda" true $collectors -}}
{{- $python := dig "python" true $collectors -}}
{{- $probes := dig "probe" true ($config.verdict | default dict) -}}
{{- $modules := or (dig "nfs" true $collectors) (dig "fuse" true $collectors) -}}
{{- $wanted := list "BPF" "PERFMON" "SYS_PTRACE" "DAC_READ_SEARCH" -}}
{{- if or $cuda $python }}{{ $wanted = append $wanted "CHECKPOINT_RESTORE" }}{{ end -}}
{{- if or $probes $config.probes $config.mesh }}{{ $wanted = append $wanted "NET_RAW" }}{{ end -}}
{{- if or $modules $probes $cuda $python }}{{ $wanted = append $wanted "SYS_ADMIN" }}{{ end -}}
{{- toJson $wanted -}}
{{- end -}}

{{/* The folder in which the container runtime keeps pods' labels: on the host, and in our pod. */}}
{{- define "whystall.runtimeRecords" -}}
{{- $runtime := .Values.containerRuntime | default dict -}}
{{- $known := dict
  "containerd" (dict "root" "/var/lib/containerd" "folder" "io.containerd.metadata.v1.bolt")
  "cri-o" (dict "root" "/run/containers/storage" "folder" "overlay-containers") -}}
{{- with get $known ($runtime.name | default "containerd") -}}
{{- $host := printf "%s/%s" ($runtime.root | default .root) .folder | clean -}}
{{- dict "host" $host "mount" (printf "%s/%s" .root .folder) | toJson -}}
{{- else -}}
{}
{{- end -}}
{{- end -}}
