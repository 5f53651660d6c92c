image:
  # No image is published. Build the Dockerfile, then load or push the result.
  repository: cgscaler
  # Empty means the chart's appVersion.
  tag: ""
  # When set, as sha256:..., it is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads, and the others stand by.
replicas: 2

log:
  # text or json
  format: text
  # error, warn, info or debug
  level: info

# Empty means all namespaces. With a list, the chart creates Roles there and no ClusterRole.
watchNamespaces: []
# A label selector, such as "team=payments": this release handles only the scalers that match.
selector: ""

# Kinds with a /scale subresource that scalers may target, besides Deployment and StatefulSet:
#   - {group: argoproj.io, kind: Rollout, resource: rollouts}
extraTargets: []

# Who may reach Amazon MSK as the operator's own cloud identity. Both lists empty means nobody.
cloudIdentity:
  namespaces: []
  # host:port patterns, in which * matches within one DNS label:
  #   - "*.orders.abc123.c2.kafka.eu-west-1.amazonaws.com:9098"
  brokers: []

# The ways in which a scaler may say where its brokers are: Inline, KafkaConnection and
# ClusterKafkaConnection. Empty means all. With the last alone, tenants cannot choose brokers.
allowedConnections: []

crds:
  # Only one release in a cluster can own the CRDs: turn this off for the others.
  install: true

admissionPolicy:
  # Refuses a scaler whose author may not read its Secrets or scale its target. Without it,
  # whoever can write a scaler can send any Secret in its namespace to a broker of their choice.
  # It also confines the operator's right to patch pods, which is granted only with it.
  enabled: true

rbac:
  # Adds scalers and KafkaConnections to the built-in view, edit and admin roles. Ignored with watchNamespaces.
  aggregate: true

serviceAccount:
  create: true
  # Empty means the name of the release's other objects.
  name: ""
  annotations: {}

# The requests cover 1,000 busy scalers. See docs/benchmarks.md.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 1Gi

# For every object that the chart makes.
commonLabels: {}

env: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
# The image runs as user 65532 unless runAsUser says otherwise.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
nodeSelector: {}
tolerations: []
# Empty means that replicas prefer different nodes.
affinity: {}
# One without a labelSelector gets that of the operator's pods.
topologySpreadConstraints: []
priorityClassName: ""

podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may scrape metrics. Empty means any.
  metricsFrom: []
  # NetworkPolicy egress rules. Empty means no limit. DNS is added for you; list the API server,
  # every broker and any token endpoint.
  egress: []

# serviceMonitor and alerts need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
