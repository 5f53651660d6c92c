# ScaledObjects with triggers beside Kafka's, and with logins that are shared or use Kerberos.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: busy}
spec:
  scaleTargetRef: {kind: deployment, name: busy}
  minReplicaCount: 2
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {selectPolicy: Disabled}
        scaleUp:
          selectPolicy: Min
          policies: [{type: Percent, value: 100, periodSeconds: 15}, {type: Pods, value: 3, periodSeconds: 15}]
  triggers:
    - {type: cpu, metricType: Utilization, metadata: {value: "70"}}
    - {type: memory, metadata: {type: AverageValue, value: 1Gi, containerName: app}}
    - {type: cron, metadata: {timezone: Europe/Berlin, start: 0 8 * * 1-5, end: 0 18 * * 1-5, desiredReplicas: "40"}}
    - type: kafka
      metadata: {bootstrapServers: "kafka:9092", consumerGroup: busy, sasl: plaintext}
      authenticationRef: {kind: ClusterTriggerAuthentication, name: fleet}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: sleepy}
spec:
  scaleTargetRef: {name: sleepy}
  idleReplicaCount: 0
  minReplicaCount: 3
  triggers:
    - type: kafka
      metadata: {bootstrapServers: "kafka:9092", consumerGroup: sleepy, sasl: plaintext, activationLagThreshold: "50"}
      authenticationRef: {kind: ClusterTriggerAuthentication, name: fleet}
    - {type: kafka, metadata: {bootstrapServers: "elsewhere:9092", consumerGroup: sleepy}}
    - {type: cpu, metricType: Utilization, metadata: {value: "70"}}
---
apiVersion: keda.sh/v1alpha1
kind: ClusterTriggerAuthentication
metadata: {name: fleet}
spec:
  secretTargetRef: [{parameter: username, name: fleet, key: user}, {parameter: password, name: fleet, key: pass}]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: kerberized}
spec:
  scaleTargetRef: {name: kerberized}
  triggers:
    - type: kafka
      metadata: {bootstrapServers: "kafka:9092", consumerGroup: kerberized, sasl: gssapi}
      authenticationRef: {name: kerberos}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: kerberos}
spec:
  secretTargetRef:
    - {parameter: username, name: kerberos, key: user}
    - {parameter: realm, name: kerberos, key: realm}
    - {parameter: kerberosConfig, name: kerberos, key: krb5.conf}
    - {parameter: keytab, name: kerberos, key: tab}
---
apiVersion: v1
kind: Secret
metadata: {name: kerberos}
data: {tab: BQIA/w==}
stringData:
  user: reader
  realm: EXAMPLE.COM
  krb5.conf: |
    [realms]
      EXAMPLE.COM = {
        kdc = kdc.example:88
      }
