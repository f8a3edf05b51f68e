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
