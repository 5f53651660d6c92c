# Each value that needs no other operator's CRDs, away from its default.
image:
  repository: registry.example.com/cgscaler
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullPolicy: Always
imagePullSecrets: [{name: registry}]
replicas: 1
log: {format: json, level: debug}
selector: team in (a, b)
cloudIdentity:
  namespaces: [orders, billing]
  brokers: ["*.one.example.com:9098", "*.two.example.com:9098"]
admissionPolicy: {enabled: false}
serviceAccount:
  name: robot
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/cgscaler"}
resources:
  limits: {cpu: 1}
env: [{name: NO_COLOR, value: "1"}]
podAnnotations: {note: "a: b"}
podLabels: {team: platform}
podSecurityContext: {runAsUser: 1000}
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]
priorityClassName: system-cluster-critical
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {name: monitoring}}}]
  egress: [{ports: [{port: 9092}]}]
dashboard: {enabled: true}
allowedConnections: [KafkaConnection, ClusterKafkaConnection]
commonLabels: {cost-center: "42"}
extraVolumes: [{name: roots, configMap: {name: roots}}]
extraVolumeMounts: [{name: roots, mountPath: /roots}]
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
