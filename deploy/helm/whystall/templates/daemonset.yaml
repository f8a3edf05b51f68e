{{- $records := include "whystall.runtimeRecords" . | fromJson -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "whystall.name" . }}
  labels: {{- include "whystall.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "whystall.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "whystall.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ toYaml .Values.config | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      hostPID: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      {{- range $key := list "runtimeClassName" "priorityClassName" "nodeSelector" "affinity" "tolerations" "imagePullSecrets" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: whystall
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --config.file=/etc/whystall/whystall.yml
            - --web.listen-address=:{{ .Values.port }}
            {{- if .Values.webConfigSecret }}
            - --web.config.file=/etc/whystall-web/web.yml
            {{- end }}
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.port }}}
          {{- if .Values.webConfigSecret }}
          # The kubelet has no password and no certificate.
          readinessProbe: {tcpSocket: {port: metrics}}
          {{- else }}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}}
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsUser: 0
            {{- if .Values.privileged }}
            privileged: true
            {{- end }}
            readOnlyRootFilesystem: true
            # The usual profiles keep a container from looking at the processes of others.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              add: {{ include "whystall.capabilities" . }}
          volumeMounts:
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            - {name: socket, mountPath: /run/whystall}
            - {name: incidents, mountPath: /var/lib/whystall}
            - {name: tmp, mountPath: /tmp}
            {{- with $records }}
            - {name: runtime, mountPath: {{ .mount }}, readOnly: true}
            {{- end }}
            - {name: config, mountPath: /etc/whystall, readOnly: true}
            {{- if .Values.webConfigSecret }}
            - {name: web, mountPath: /etc/whystall-web, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        # Only the names in these two are read.
        - {name: pod-logs, hostPath: {path: /var/log/pods}}
        - {name: container-logs, hostPath: {path: /var/log/containers}}
        - {name: socket, hostPath: {path: /run/whystall, type: DirectoryOrCreate}}
        - {name: incidents, hostPath: {path: /var/lib/whystall, type: DirectoryOrCreate}}
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 128Mi}}
        {{- with $records }}
        # For the labels of pods, which say what Job they belong to.
        - {name: runtime, hostPath: {path: {{ quote .host }}}}
        {{- end }}
        - {name: config, configMap: {name: {{ include "whystall.name" . }}}}
        {{- with .Values.webConfigSecret }}
        - {name: web, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
