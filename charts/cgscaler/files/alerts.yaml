groups:
  - name: cgscaler
    rules:
      - alert: CgscalerAbsent
        expr: absent(cgscaler_leader)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No cgscaler replica is being scraped, so consumers may no longer be scaled.
      - alert: CgscalerHasNoLeader
        expr: max by (namespace, job) (cgscaler_leader) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of {{ $labels.job }} holds its Lease, so nothing is being scaled.
      - alert: CgscalerScalerNotReady
        expr: max by (namespace, name) (cgscaler_condition{type="Ready"}) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} cannot scale; its Ready condition says why."
      - alert: CgscalerConsumersUnhealthy
        expr: max by (namespace, name) (cgscaler_condition{type="ConsumersHealthy"}) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has a problem that more pods cannot fix; see its ConsumersHealthy condition."
      - alert: CgscalerMessagesLate
        expr: >-
          max by (namespace, name) (cgscaler_delay_seconds)
          > max by (namespace, name) (cgscaler_max_delay_seconds)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Messages of {{ $labels.namespace }}/{{ $labels.name }} wait {{ $value | humanizeDuration }}, which is over its maxDelay."
      - alert: CgscalerLateShareHigh
        expr: >-
          sum by (namespace, name) (increase(cgscaler_late_messages_total[30m]))
          / sum by (namespace, name) (increase(cgscaler_messages_total[30m])) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the messages of {{ $labels.namespace }}/{{ $labels.name }} were late in the last 30 minutes."
      - alert: CgscalerRescalingOften
        expr: sum by (namespace, name) (increase(cgscaler_rescales_total[1h])) > 20
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} rescales over 20 times an hour, and each one rebalances the group."
