apiVersion: v2
name: cgscaler
description: A Kubernetes operator that keeps a Kafka consumer group on time with the fewest pods
type: application
version: 0.2.0
appVersion: 0.2.0
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [kafka, autoscaler, operator]
