{{/* What the operator's pods have in common with the one that runs after an uninstall. */}}

{{- define "cgscaler.podMetadata" -}}
labels:
  {{- merge (include "cgscaler.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 2 }}
{{- with .Values.podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "cgscaler.podSpec" -}}
# Service links would set CGSCALER_* variables, which the operator reads as settings.
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
nodeSelector: {{ merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toJson }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.extraVolumes }}
volumes: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "cgscaler.container" -}}
{{- with .Values.image -}}
image: {{ print .repository (.digest | empty | ternary ":" "@") (.digest | default .tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
env:
  - name: POD_NAME
    valueFrom:
      fieldRef:
        fieldPath: metadata.name
  {{- range .Values.env }}
  - {{ toJson . }}
  {{- end }}
{{- with .Values.extraVolumeMounts }}
volumeMounts: {{ toJson . }}
{{- end }}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{- define "cgscaler.args" -}}
- run
- --log-format={{ .Values.log.format }}
- --log-level={{ .Values.log.level }}
- --identity=$(POD_NAME)
{{- with .Values.watchNamespaces }}
- --watch-namespaces={{ join "," . }}
{{- end }}
{{- with .Values.selector }}
- {{ print "--selector=" . | quote }}
{{- end }}
{{- end }}
