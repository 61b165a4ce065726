# promtool test rules deploy/prometheus/rules.test.yml
rule_files:
  - rules.yml

evaluation_interval: 30s

tests:
  - name: one loop raises the alert, which clears ten minutes later
    interval: 1m
    input_series:
      - series: sidetone_cursor_loops_total{instance="a"}
        values: 0x4 1x20
      - series: sidetone_cursor_loops_total{instance="restarted"}
        values: 3x4 0x20
    alert_rule_test:
      - eval_time: 4m
        alertname: SidetoneCursorLoop
      - eval_time: 6m
        alertname: SidetoneCursorLoop
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: A walk through a list keeps coming back to one cursor on a
              description: Pagination is not ending. The log's `alert.cursor_loop` events name the list.
      - eval_time: 16m
        alertname: SidetoneCursorLoop

  - name: polling that goes on raises the alert, and one burst does not
    interval: 1m
    input_series:
      - series: sidetone_excessive_polling_total{instance="steady"}
        values: 0+6x10 60x10
      - series: sidetone_excessive_polling_total{instance="burst"}
        values: 0 1x20
    alert_rule_test:
      - eval_time: 2m
        alertname: SidetoneExcessivePolling
      - eval_time: 7m
        alertname: SidetoneExcessivePolling
        exp_alerts:
          - exp_labels: { instance: steady, severity: warning }
            exp_annotations:
              summary: A caller keeps polling lists or tasks on steady
              description: It should subscribe or wait longer. The log's `alert.excessive_polling` events name the method.
      - eval_time: 14m
        alertname: SidetoneExcessivePolling
