# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy deployment that is working off a backlog
    interval: 1m
    input_series:
      - {series: geokin_ready, values: 1x60}
      - {series: geokin_live, values: 1x60}
      - {series: geokin_lag_records, values: 900000-10000x60}
      - {series: geokin_fixes_total, values: 0+60000x60}
      - {series: geokin_rejected_total, values: 0+60x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}
  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: geokin_ready, values: 0x60}
      - {series: geokin_live, values: 0x60}
      - {series: geokin_offsets_lost_total, values: _x30 5x30}
      - {series: geokin_partition_failures_total, values: 0+10x60}
      - {series: geokin_lag_records, values: 900000+10000x60}
      - {series: geokin_logs_held_up, values: 1x60}
      - {series: geokin_ranking_lag_seconds, values: 0+60x60}
      - {series: geokin_fixes_total, values: 0+60000x60}
      - {series: geokin_rejected_total, values: 0+30000x60}
      - {series: 'up{job="geokin-server"}', values: 0x60}
      - {series: 'geokin_http_responses_total{status="503"}', values: 0+60x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 50m, exp_samples: [{labels: "{}", value: 10}]}
