# Input for `promtool test rules`. In each test one series must alert and its neighbour must not.
rule_files: [../../charts/cgscaler/files/alerts.yaml]
tests:
  - name: an operator that is no longer scraped alerts after five minutes
    interval: 1m
    input_series:
      - {series: 'cgscaler_leader{pod="a"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: CgscalerAbsent}
      - eval_time: 17m
        alertname: CgscalerAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No cgscaler replica is being scraped, so consumers may no longer be scaled.

  - name: a release with no leader alerts, and a standby does not
    interval: 1m
    input_series:
      - {series: 'cgscaler_leader{namespace="ops", job="led", pod="a"}', values: 1x10}
      - {series: 'cgscaler_leader{namespace="ops", job="led", pod="b"}', values: 0x10}
      - {series: 'cgscaler_leader{namespace="ops", job="unled", pod="c"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: CgscalerHasNoLeader}
      - eval_time: 3m
        alertname: CgscalerHasNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ops, job: unled}
            exp_annotations:
              summary: No replica of unled holds its Lease, so nothing is being scaled.

  - name: a scaler that stays unready alerts, though its reason and the leader change
    interval: 1m
    input_series:
      - series: cgscaler_condition{namespace="shop", name="bad", type="Ready", reason="UnknownHost", pod="a"}
        values: 0x5 stale
      - series: cgscaler_condition{namespace="shop", name="bad", type="Ready", reason="TlsFailed", pod="b"}
        values: _x6 0x10
      - {series: 'cgscaler_condition{namespace="shop", name="good", type="Ready"}', values: 1x15}
      - {series: 'cgscaler_condition{namespace="shop", name="good", type="ScalingLimited"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: CgscalerScalerNotReady}
      - eval_time: 11m
        alertname: CgscalerScalerNotReady
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: bad}
            exp_annotations:
              summary: shop/bad cannot scale; its Ready condition says why.

  - name: a lasting diagnosis alerts, and neither a passing one nor unknown health does
    interval: 1m
    input_series:
      - {series: 'cgscaler_condition{namespace="shop", name="stuck", type="ConsumersHealthy"}', values: 0x20}
      - {series: 'cgscaler_condition{namespace="shop", name="brief", type="ConsumersHealthy"}', values: 1x10 0x9}
      - {series: 'cgscaler_condition{namespace="shop", name="unread", type="Ready"}', values: 0x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: CgscalerConsumersUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: stuck}
            exp_annotations:
              summary: shop/stuck has a problem that more pods cannot fix; see its ConsumersHealthy condition.

  - name: delay is judged by each scaler's own goal
    interval: 1m
    input_series:
      - {series: 'cgscaler_delay_seconds{namespace="shop", name="strict"}', values: 90x15}
      - {series: 'cgscaler_max_delay_seconds{namespace="shop", name="strict"}', values: 60x15}
      - {series: 'cgscaler_delay_seconds{namespace="shop", name="lax"}', values: 90x15}
      - {series: 'cgscaler_max_delay_seconds{namespace="shop", name="lax"}', values: 600x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: CgscalerMessagesLate}
      - eval_time: 11m
        alertname: CgscalerMessagesLate
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: strict}
            exp_annotations:
              summary: Messages of shop/strict wait 1m 30s, which is over its maxDelay.

  - name: a high share of late messages alerts across a change of leader, and neither a low one nor silence does
    interval: 1m
    input_series:
      - {series: 'cgscaler_messages_total{namespace="shop", name="late", pod="a"}', values: 0+100x20 stale}
      - {series: 'cgscaler_late_messages_total{namespace="shop", name="late", pod="a"}', values: 0+25x20 stale}
      - {series: 'cgscaler_messages_total{namespace="shop", name="late", pod="b"}', values: _x21 0+100x20}
      - {series: 'cgscaler_late_messages_total{namespace="shop", name="late", pod="b"}', values: _x21 0+25x20}
      - {series: 'cgscaler_messages_total{namespace="shop", name="fine"}', values: 0+100x40}
      - {series: 'cgscaler_late_messages_total{namespace="shop", name="fine"}', values: 0+1x40}
      - {series: 'cgscaler_messages_total{namespace="shop", name="asleep"}', values: 0x40}
      - {series: 'cgscaler_late_messages_total{namespace="shop", name="asleep"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 4m, alertname: CgscalerLateShareHigh}
      - eval_time: 23m
        alertname: CgscalerLateShareHigh
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: late}
            exp_annotations:
              summary: 25% of the messages of shop/late were late in the last 30 minutes.

  - name: rescales in both directions add up
    interval: 4m
    input_series:
      - {series: 'cgscaler_rescales_total{namespace="shop", name="flappy", direction="up"}', values: 0+1x30}
      - {series: 'cgscaler_rescales_total{namespace="shop", name="flappy", direction="down"}', values: 0+1x30}
      - {series: 'cgscaler_rescales_total{namespace="shop", name="calmer", direction="up"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 100m
        alertname: CgscalerRescalingOften
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, name: flappy}
            exp_annotations:
              summary: shop/flappy rescales over 20 times an hour, and each one rebalances the group.
