{{- if and .Values.rbac.aggregate (not .Values.watchNamespaces) }}
{{- $read := list "get" "list" "watch" }}
{{- $write := list "create" "update" "patch" "delete" "deletecollection" }}
{{- range $role, $verbs := dict "view" $read "edit" (concat $read $write) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "cgscaler.globalName" $ }}.{{ $role }}
  labels:
    {{- include "cgscaler.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  # Whoever may {{ $role }} workloads may {{ $role }} their scalers and connections; admin includes edit. Only the
  # operator writes the status.
  - apiGroups: [cgscaler.io]
    resources: [consumergroupscalers, consumergroupscalers/scale, kafkaconnections]
    verbs: {{ toJson $verbs }}
{{- end }}
{{- end }}
