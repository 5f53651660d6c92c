{{- /* Wakes every sleeping target after `helm uninstall`. It runs once the operator has lost its
rights, so that none is put to sleep again, and therefore brings rights of its own. */ -}}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $name := printf "%s-wake" (include "cgscaler.name" . | trunc 58 | trimSuffix "-") -}}
{{- define "cgscaler.wakeRules" -}}
- {apiGroups: [cgscaler.io], resources: [consumergroupscalers], verbs: [list]}
{{- range include "cgscaler.targets" . | fromYamlArray }}
- {apiGroups: [{{ quote .group }}], resources: [{{ .resource }}], verbs: [list]}
- {apiGroups: [{{ quote .group }}], resources: [{{ .resource }}/scale], verbs: [get, patch]}
{{- end }}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cgscaler.labels" . | nindent 4 }}
  annotations: {{ toJson $hook }}
{{- include "cgscaler.grant" (dict "root" . "suffix" ".wake" "account" $name "annotations" $hook "rules" (include "cgscaler.wakeRules" .)) }}
{{- $metadata := dict "name" (printf "%s.asleep" $name) "namespace" .Release.Namespace "annotations" $hook "labels" (include "cgscaler.labels" . | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "cgscaler.name" . }}-asleep]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cgscaler.labels" . | nindent 4 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  # Less than Helm's own timeout, so that a pod which cannot start is named as the cause.
  activeDeadlineSeconds: 240
  template:
    metadata:
      {{- include "cgscaler.podMetadata" . | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: OnFailure
      {{- include "cgscaler.podSpec" . | nindent 6 }}
      containers:
        - name: wake
          {{- include "cgscaler.container" . | nindent 10 }}
          args:
            {{- include "cgscaler.args" . | nindent 12 }}
            - --wake-and-exit
            - --lease={{ include "cgscaler.name" . }}
            - --lease-namespace={{ .Release.Namespace }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
