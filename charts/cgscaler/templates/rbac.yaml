{{- define "cgscaler.rules" -}}
# Scalers and connections. Their spec belongs to their authors, so the operator cannot write it.
- apiGroups: [cgscaler.io]
  resources: [consumergroupscalers, kafkaconnections{{ if not .Values.watchNamespaces }}, clusterkafkaconnections{{ end }}]
  verbs: [get, list, watch]
# Conditions, counts and what was learned.
- apiGroups: [cgscaler.io]
  resources: [consumergroupscalers/status, kafkaconnections/status{{ if not .Values.watchNamespaces }}, clusterkafkaconnections/status{{ end }}]
  verbs: [patch]
{{- range include "cgscaler.targets" . | fromYamlArray }}
# A target's ready replicas and rollouts, and who else writes its replicas.
- apiGroups: [{{ quote .group }}]
  resources: [{{ .resource }}]
  verbs: [get, list, watch]
# The only write to a target: it cannot change a pod template.
- apiGroups: [{{ quote .group }}]
  resources: [{{ .resource }}/scale]
  verbs: [get, patch]
{{- end }}
# To stand back from a target that another autoscaler has.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
# To say why a target's pods do not start, and to find the idle ones.
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- if .Values.admissionPolicy.enabled }}
# To have idle pods removed first. The admission policy confines this to the deletion cost.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- end }}
# Kafka credentials that a scaler names. With no list or watch, it cannot find any others.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
# An event for each rescale and each problem.
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}

{{- /* An upgrade with --reuse-values leaves this value unset. */}}
{{- if ne (toString .Values.serviceAccount.create) "false" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "cgscaler.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cgscaler.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}
{{- $account := include "cgscaler.serviceAccount" . }}
{{- include "cgscaler.grant" (dict "root" . "suffix" "" "account" $account "rules" (include "cgscaler.rules" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "cgscaler.metadata" . | nindent 2 }}
rules:
  # Leader election, on this release's Lease alone.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "cgscaler.name" . }}]
    verbs: [get, update]
  # The list of sleeping targets of custom kinds, which cannot be marked.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "cgscaler.name" . }}-asleep]
    verbs: [get, patch]
  # The first leader creates both, and RBAC cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "cgscaler.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "cgscaler.name" . }}
subjects:
  - {kind: ServiceAccount, name: {{ quote $account }}, namespace: {{ quote .Release.Namespace }}}
