# Alerts for a Sidetone server that exports metrics. Name this file under `rule_files` in prometheus.yml.
groups:
  - name: sidetone
    rules:
      - alert: SidetoneCursorLoop
        expr: increase(sidetone_cursor_loops_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A walk through a list keeps coming back to one cursor on {{ $labels.instance }}"
          description: "Pagination is not ending. The log's `alert.cursor_loop` events name the list."

      # A caller that keeps polling is counted every ten seconds, so one burst does not raise this.
      - alert: SidetoneExcessivePolling
        expr: increase(sidetone_excessive_polling_total[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A caller keeps polling lists or tasks on {{ $labels.instance }}"
          description: "It should subscribe or wait longer. The log's `alert.excessive_polling` events name the method."
