groups:
  - name: geokin
    rules:
      - alert: GeokinNoWorker
        expr: absent(geokin_ready == 1)
        for: 5m
        labels: {severity: page}
        annotations: {summary: No worker is ready. Input waits in Kafka until its retention ends.}
      - alert: GeokinWorkerStuck
        expr: geokin_live == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: An agent or the ranker has stopped. Restart this worker.}
      - alert: GeokinInputLost
        expr: sum(geokin_offsets_lost_total - (geokin_offsets_lost_total offset 1h or 0 * geokin_offsets_lost_total)) > 0
        labels: {severity: page}
        annotations: {summary: Kafka deleted input before a worker read it. Replay it from its source.}
      - alert: GeokinPartitionFailing
        expr: increase(geokin_partition_failures_total[10m]) > 20
        labels: {severity: page}
        annotations: {summary: Transactions keep failing. The worker's log names the cause.}
      - alert: GeokinHeldUp
        expr: geokin_logs_held_up > 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: A transaction that was left open stops reading. The worker's log names its topic and offset.}
      - alert: GeokinFallingBehind
        expr: sum(geokin_lag_records) > 100000 and sum(geokin_lag_records) >= sum(geokin_lag_records offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A backlog of input is not shrinking. Add workers.}
      - alert: GeokinListsStale
        expr: geokin_ranking_lag_seconds > 1800
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Similar-user lists are over half an hour behind. Add workers.}
      - alert: GeokinManyRejects
        expr: sum(rate(geokin_rejected_total[10m])) > 0.05 * sum(rate(geokin_fixes_total[10m])) + 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over a twentieth of the input is rejected. `geokin tail rejected` shows why.}
      - alert: GeokinServerDown
        expr: up{job="geokin-server"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: The HTTP service does not answer. Some phone apps give up after a few tries.}
      - alert: GeokinServerRefusing
        expr: sum(rate(geokin_http_responses_total{status="503"}[5m])) > 0.05 * sum(rate(geokin_http_responses_total[5m]))
        for: 5m
        labels: {severity: page}
        annotations: {summary: Over a twentieth of requests get 503. Kafka is away or the server is overloaded.}
