rule_files: [alerts.yml]

tests:
  - name: a broken promise fires after ten minutes, and clears when the pages are confirmed
    interval: 1m
    input_series:
      - { series: 'unstale_pages_overdue{source="docs"}', values: 0x4 7x19 0x10 }
    alert_rule_test:
      - { eval_time: 10m, alertname: UnstalePromiseBroken, exp_alerts: [] }
      - eval_time: 20m
        alertname: UnstalePromiseBroken
        exp_alerts:
          - exp_labels: { source: docs, severity: critical }
            exp_annotations: { summary: docs has 7 pages that are older than its max_age }
      - { eval_time: 26m, alertname: UnstalePromiseBroken, exp_alerts: [] }

  - name: a failure fires after half an hour, before any promise is broken
    interval: 1m
    input_series:
      - { series: unstale_health, values: 0x4 1x39 0x5 }
    alert_rule_test:
      - { eval_time: 20m, alertname: UnstaleDegraded, exp_alerts: [] }
      - eval_time: 40m
        alertname: UnstaleDegraded
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Something is failing, though every promise still holds; `unstale status` says what" }
      - { eval_time: 47m, alertname: UnstaleDegraded, exp_alerts: [] }

  - name: silence fires too
    interval: 1m
    input_series:
      - { series: 'up{job="unstale"}', values: 1x4 0x9 1x5 }
    alert_rule_test:
      - eval_time: 12m
        alertname: UnstaleDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No unstale answers, so nothing is kept fresh" }
      - { eval_time: 16m, alertname: UnstaleDown, exp_alerts: [] }
