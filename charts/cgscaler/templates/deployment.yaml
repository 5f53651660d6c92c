apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cgscaler.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "cgscaler.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      {{- include "cgscaler.podMetadata" . | nindent 6 }}
    spec:
      serviceAccountName: {{ include "cgscaler.serviceAccount" . }}
      {{- include "cgscaler.podSpec" . | nindent 6 }}
      containers:
        - name: cgscaler
          {{- include "cgscaler.container" . | nindent 10 }}
          args:
            {{- include "cgscaler.args" . | nindent 12 }}
            - --listen=0.0.0.0:8080
            # Even one replica overlaps with its successor during an upgrade.
            - --lease={{ include "cgscaler.name" . }}
            - --lease-namespace={{ .Release.Namespace }}
            {{- with .Values.allowedConnections }}
            - --allowed-connections={{ join "," . }}
            {{- end }}
            {{- with .Values.cloudIdentity.namespaces }}
            - --cloud-identity-namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.cloudIdentity.brokers }}
            - {{ print "--cloud-identity-brokers=" (join "," .) | quote }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
          # No probe depends on Kafka or on leading.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- $ours := dict "labelSelector" (dict "matchLabels" (include "cgscaler.selectorLabels" $ | fromYaml)) }}
        {{- range . }}
        - {{ hasKey . "labelSelector" | ternary . (merge (dict) . $ours) | toJson }}
        {{- end }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity: {{ toJson .Values.affinity }}
      {{- else }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "cgscaler.selectorLabels" . | nindent 20 }}
      {{- end }}
