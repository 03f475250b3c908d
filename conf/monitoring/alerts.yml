# Alert rules for Prometheus. They expect the scrape job to be named duemq.
groups:
  - name: duemq
    rules:
      - alert: DuemqUnreachable
        expr: up{job="duemq"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The console of {{ $labels.instance }} does not answer."
          runbook: monitoring.md#duemqunreachable
      - alert: DuemqProcessDown
        expr: duemq_process_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.process }} is down or stuck."
          runbook: monitoring.md#duemqprocessdown
      - alert: DuemqProcessRestarting
        expr: increase(duemq_process_restarts_total[15m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.process }} keeps restarting."
          runbook: monitoring.md#duemqprocessrestarting
      - alert: DuemqLaneOverdue
        expr: >-
          (duemq_lane_oldest_overdue_seconds > 10 and duemq_lane_braked == 0)
          unless (duemq_lane_pending{lane="hold"} and ignoring(lane, cause) duemq_hold{cause!="clock"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Lane {{ $labels.lane }} is more than 10 s late."
          runbook: monitoring.md#duemqlaneoverdue
      - alert: DuemqBrakeLeftOn
        expr: duemq_lane_braked == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Lane {{ $labels.lane }} has been paused or throttled for an hour."
          runbook: monitoring.md#duemqbrakelefton
      - alert: DuemqSendsRefused
        expr: increase(duemq_refusals_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Sends are refused: {{ $labels.cause }}."
          runbook: monitoring.md#duemqsendsrefused
      - alert: DuemqDiskFull
        expr: duemq_disk_full == 1
        labels: { severity: critical }
        annotations:
          summary: >-
            The disk is full, and sends are refused.
            {{- range printf "sort_desc(topk(3, duemq_topic_held_bytes{instance='%s'} > 0))" $labels.instance | query }}
            {{ .Labels.topic }} holds {{ .Value | humanize1024 }}B.{{ end }}
          runbook: monitoring.md#duemqdiskfull
      - alert: DuemqDiskFilling
        # The second part notices other programs that fill the disk.
        expr: >-
          duemq_disk_full_in_seconds < 86400 or (
            (duemq_disk_min_free_bytes - duemq_disk_free_bytes) / (deriv(duemq_disk_free_bytes[6h]) < 0) < 86400
            and duemq_disk_free_bytes offset 1h
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            The disk will be full in {{ $value | humanizeDuration }}.
            {{- range printf "sort_desc(topk(3, duemq_topic_held_bytes{instance='%s'} > 0))" $labels.instance | query }}
            {{ .Labels.topic }} holds {{ .Value | humanize1024 }}B.{{ end }}
          runbook: monitoring.md#duemqdiskfilling
      - alert: DuemqTopicOverShare
        expr: duemq_topic_held_bytes and duemq_topic_over_share == 1
        labels: { severity: critical }
        annotations:
          summary: "The disk is nearly full, and sends to {{ $labels.topic }} are refused. It holds {{ $value | humanize1024 }}B."
          runbook: monitoring.md#duemqtopicovershare
      - alert: DuemqDiskSlow
        expr: histogram_quantile(0.99, rate(duemq_sync_seconds_bucket[5m])) > 0.25 or duemq_sync_wait_seconds > 5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Syncs of the log are slow."
          runbook: monitoring.md#duemqdiskslow
      - alert: DuemqDamage
        expr: increase(duemq_damaged_records_total[1h]) > 0 or duemq_store_readable == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The store is damaged or unreadable."
          runbook: monitoring.md#duemqdamage
      # The clock's hold is DuemqClockLeap. An export's counts once a message waits for it, as a running export has one too.
      - alert: DuemqHold
        expr: >-
          duemq_hold_covered_messages and (
            duemq_hold{cause!~"clock|export"} == 1
            or (duemq_hold{cause="export"} == 1 and ignoring(cause) duemq_hold_waiting_messages > 0)
          )
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanize }} pending messages are on hold: {{ $labels.cause }}."
          description: "`duemq hold` gives the missing span of time and the way out, and `duemq hold end` releases them."
          runbook: monitoring.md#duemqhold
      - alert: DuemqClockLeap
        expr: duemq_clock_held_back_seconds > 0
        labels: { severity: critical }
        annotations:
          summary: "The clock has leapt ahead and is not followed."
          runbook: monitoring.md#duemqclockleap
      - alert: DuemqReplicaStalled
        expr: duemq_replica_stalled > 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "A leader waits for a replica, or a follower copies nothing."
          runbook: monitoring.md#duemqreplicastalled
      - alert: DuemqReplicaBehind
        expr: duemq_follower_in_sync == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The follower {{ $labels.follower }} is not in sync."
          runbook: monitoring.md#duemqreplicabehind
      - alert: DuemqEtcdFailing
        expr: duemq_replica_etcd_failing > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "etcd does not answer."
          runbook: monitoring.md#duemqetcdfailing
      - alert: DuemqLevelsClamped
        expr: increase(duemq_clamped_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Producers ask for levels above the table."
          runbook: monitoring.md#duemqlevelsclamped
      - alert: DuemqGroupLagging
        expr: duemq_group_lag_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} is more than 5 minutes behind in {{ $labels.topic }}."
          runbook: monitoring.md#duemqgrouplagging
      - alert: DuemqExpiringUnconsumed
        expr: duemq_group_lag_seconds > ignoring(group, topic) group_left 0.75 * duemq_retention_seconds
        labels: { severity: critical }
        annotations:
          summary: "Messages in {{ $labels.topic }} will expire before {{ $labels.group }} reads them."
          runbook: monitoring.md#duemqexpiringunconsumed
      - alert: DuemqDeadLetters
        expr: duemq_group_dead_letters > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} has dead letters."
          runbook: monitoring.md#duemqdeadletters
