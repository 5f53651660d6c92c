{{- define "cgscaler.name" -}}
{{- contains "cgscaler" .Release.Name | ternary .Release.Name (printf "%s-cgscaler" .Release.Name) -}}
{{- end }}

{{/* For objects outside the release's namespace, where releases of one name would collide. */}}
{{- define "cgscaler.globalName" -}}
{{ include "cgscaler.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "cgscaler.selectorLabels" -}}
app.kubernetes.io/name: cgscaler
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cgscaler.ownLabels" -}}
{{ include "cgscaler.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "cgscaler.labels" -}}
{{ merge (include "cgscaler.ownLabels" . | fromYaml) (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "cgscaler.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "cgscaler.name" .) }}
{{- end }}

{{/* Metadata of an object in the release's namespace. Takes the root and more labels, as a list. */}}
{{- define "cgscaler.metadataWith" -}}
{{- $root := first . -}}
name: {{ include "cgscaler.name" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- merge (include "cgscaler.labels" $root | fromYaml) (last .) | toYaml | nindent 2 }}
{{- end }}

{{- define "cgscaler.metadata" -}}
{{ include "cgscaler.metadataWith" (list . dict) }}
{{- end }}

{{/* Every kind that scalers may target, as a YAML list. */}}
{{- define "cgscaler.targets" -}}
- {group: apps, kind: Deployment, resource: deployments}
- {group: apps, kind: StatefulSet, resource: statefulsets}
{{- range .Values.extraTargets }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Grants rules to a service account: by a Role in each watched namespace, or else by one ClusterRole.
Takes root, account, rules, the suffix of the names, and annotations. */}}
{{- define "cgscaler.grant" -}}
{{- range $namespace := .root.Values.watchNamespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" (print (include "cgscaler.globalName" $.root) $.suffix) "labels" (include "cgscaler.labels" $.root | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
{{- with $.annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- $.rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name }}
subjects:
  - {kind: ServiceAccount, name: {{ quote $.account }}, namespace: {{ quote $.root.Release.Namespace }}}
{{- end }}
{{- end }}
