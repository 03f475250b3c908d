# Each rule gets a series that has to fire and one that must not.
rule_files: [../../conf/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="duemq",instance="a"}', values: 0x200 }
      - { series: 'up{job="duemq",instance="b"}', values: 1x200 }
      - { series: 'up{job="other",instance="c"}', values: 0x200 }
    alert_rule_test:
      - alertname: DuemqUnreachable
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: critical, job: "duemq", instance: "a" }
            exp_annotations:
              summary: "The console of a does not answer."
              runbook: monitoring.md#duemqunreachable
  - interval: 1m
    input_series:
      - { series: 'duemq_process_up{process="ingest"}', values: 0x200 }
      - { series: 'duemq_process_up{process="delivery"}', values: 1x119 0 }
    alert_rule_test:
      - alertname: DuemqProcessDown
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: critical, process: "ingest" }
            exp_annotations:
              summary: "ingest is down or stuck."
              runbook: monitoring.md#duemqprocessdown
  - interval: 1m
    input_series:
      - { series: 'duemq_process_restarts_total{process="ingest"}', values: 0+1x200 }
      - { series: 'duemq_process_restarts_total{process="delivery"}', values: 9x115 10x80 }
    alert_rule_test:
      - alertname: DuemqProcessRestarting
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: warning, process: "ingest" }
            exp_annotations:
              summary: "ingest keeps restarting."
              runbook: monitoring.md#duemqprocessrestarting
  - interval: 1m
    input_series:
      - { series: 'duemq_lane_oldest_overdue_seconds{lane="1"}', values: 11x200 }
      - { series: 'duemq_lane_oldest_overdue_seconds{lane="2"}', values: 11x200 }
      - { series: 'duemq_lane_oldest_overdue_seconds{lane="3"}', values: 9x200 }
      - { series: 'duemq_lane_braked{lane="1"}', values: 0x200 }
      - { series: 'duemq_lane_braked{lane="2"}', values: 1x200 }
      - { series: 'duemq_lane_braked{lane="3"}', values: 0x200 }
      # The hold's lane is late on purpose on a, and on b its hold has ended.
      - { series: 'duemq_lane_oldest_overdue_seconds{instance="a",lane="hold"}', values: 11x200 }
      - { series: 'duemq_lane_braked{instance="a",lane="hold"}', values: 0x200 }
      - { series: 'duemq_lane_pending{instance="a",lane="hold"}', values: 1x200 }
      - { series: 'duemq_hold{instance="a",cause="restore"}', values: 1x200 }
      - { series: 'duemq_lane_oldest_overdue_seconds{instance="b",lane="hold"}', values: 11x200 }
      - { series: 'duemq_lane_braked{instance="b",lane="hold"}', values: 0x200 }
      - { series: 'duemq_lane_pending{instance="b",lane="hold"}', values: 1x200 }
      - { series: 'duemq_hold{instance="b",cause="restore"}', values: 0x200 }
    alert_rule_test:
      - alertname: DuemqLaneOverdue
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: critical, lane: "1" }
            exp_annotations:
              summary: "Lane 1 is more than 10 s late."
              runbook: monitoring.md#duemqlaneoverdue
          - exp_labels: { severity: critical, instance: "b", lane: "hold" }
            exp_annotations:
              summary: "Lane hold is more than 10 s late."
              runbook: monitoring.md#duemqlaneoverdue
  - interval: 1m
    input_series:
      - { series: 'duemq_lane_braked{lane="1"}', values: 1x200 }
      - { series: 'duemq_lane_braked{lane="2"}', values: 0x100 1x100 }
    alert_rule_test:
      - alertname: DuemqBrakeLeftOn
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: warning, lane: "1" }
            exp_annotations:
              summary: "Lane 1 has been paused or throttled for an hour."
              runbook: monitoring.md#duemqbrakelefton
  - interval: 1m
    input_series:
      - { series: 'duemq_refusals_total{cause="no_topic"}', values: 0+1x200 }
      - { series: 'duemq_refusals_total{cause="busy"}', values: 7x200 }
    alert_rule_test:
      - alertname: DuemqSendsRefused
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: warning, cause: "no_topic" }
            exp_annotations:
              summary: "Sends are refused: no_topic."
              runbook: monitoring.md#duemqsendsrefused
  - interval: 1m
    input_series:
      - { series: 'duemq_disk_full{instance="a"}', values: 1x200 }
      - { series: 'duemq_disk_full{instance="b"}', values: 0x200 }
      - { series: 'duemq_topic_held_bytes{instance="a",topic="orders"}', values: 2048x200 }
      - { series: 'duemq_topic_held_bytes{instance="a",topic="campaign"}', values: 3145728x200 }
      - { series: 'duemq_topic_held_bytes{instance="b",topic="other"}', values: 9145728x200 }
      - { series: 'duemq_topic_over_share{instance="a",topic="orders"}', values: 0x200 }
      - { series: 'duemq_topic_over_share{instance="a",topic="campaign"}', values: 1x200 }
    alert_rule_test:
      - alertname: DuemqDiskFull
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: critical, instance: "a" }
            exp_annotations:
              summary: "The disk is full, and sends are refused. campaign holds 3MiB. orders holds 2kiB."
              runbook: monitoring.md#duemqdiskfull
      - alertname: DuemqTopicOverShare
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: critical, instance: "a", topic: "campaign" }
            exp_annotations:
              summary: "The disk is nearly full, and sends to campaign are refused. It holds 3MiB."
              runbook: monitoring.md#duemqtopicovershare
  - interval: 1m
    input_series:
      - { series: 'duemq_disk_free_bytes{instance="a"}', values: 10000-10x200 }
      - { series: 'duemq_disk_free_bytes{instance="b"}', values: 10000-1x200 }
      - { series: 'duemq_disk_min_free_bytes{instance="a"}', values: 100x200 }
      - { series: 'duemq_disk_min_free_bytes{instance="b"}', values: 100x200 }
      - { series: 'duemq_disk_full_in_seconds{instance="b"}', values: 90000x200 }
      - { series: 'duemq_disk_full_in_seconds{instance="c"}', values: 600x200 }
      - { series: 'duemq_topic_held_bytes{instance="c",topic="campaign"}', values: 3145728x200 }
    alert_rule_test:
      - alertname: DuemqDiskFilling
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: warning, instance: "a" }
            exp_annotations:
              summary: "The disk will be full in 14h 30m 0s."
              runbook: monitoring.md#duemqdiskfilling
          - exp_labels: { severity: warning, instance: "c" }
            exp_annotations:
              summary: "The disk will be full in 10m 0s. campaign holds 3MiB."
              runbook: monitoring.md#duemqdiskfilling
  - interval: 1m
    input_series:
      - { series: 'duemq_sync_seconds_bucket{instance="a",le="0.25"}', values: 0+9x200 }
      - { series: 'duemq_sync_seconds_bucket{instance="a",le="0.5"}', values: 0+10x200 }
      - { series: 'duemq_sync_seconds_bucket{instance="a",le="+Inf"}', values: 0+10x200 }
      - { series: 'duemq_sync_seconds_bucket{instance="b",le="0.25"}', values: 0+10x200 }
      - { series: 'duemq_sync_seconds_bucket{instance="b",le="0.5"}', values: 0+10x200 }
      - { series: 'duemq_sync_seconds_bucket{instance="b",le="+Inf"}', values: 0+10x200 }
    alert_rule_test:
      - alertname: DuemqDiskSlow
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: warning, instance: "a" }
            exp_annotations:
              summary: "Syncs of the log are slow."
              runbook: monitoring.md#duemqdiskslow
  - interval: 1m
    input_series:
      - { series: 'duemq_damaged_records_total{instance="a"}', values: 0x100 1x100 }
      - { series: 'duemq_damaged_records_total{instance="b"}', values: 1x200 }
    alert_rule_test:
      - alertname: DuemqDamage
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: critical, instance: "a" }
            exp_annotations:
              summary: "The store is damaged or unreadable."
              runbook: monitoring.md#duemqdamage
  - interval: 1m
    input_series:
      - { series: 'duemq_clock_held_back_seconds{instance="a"}', values: 90x200 }
      - { series: 'duemq_clock_held_back_seconds{instance="b"}', values: 0x200 }
    alert_rule_test:
      - alertname: DuemqClockLeap
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: critical, instance: "a" }
            exp_annotations:
              summary: "The clock has leapt ahead and is not followed."
              runbook: monitoring.md#duemqclockleap
  - interval: 1m
    input_series:
      - { series: 'duemq_clamped_total{instance="a"}', values: 0x100 1x100 }
      - { series: 'duemq_clamped_total{instance="b"}', values: 1x200 }
    alert_rule_test:
      - alertname: DuemqLevelsClamped
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: warning, instance: "a" }
            exp_annotations:
              summary: "Producers ask for levels above the table."
              runbook: monitoring.md#duemqlevelsclamped
  - interval: 1m
    input_series:
      - { series: 'duemq_group_lag_seconds{group="g",topic="t"}', values: 301x200 }
      - { series: 'duemq_group_lag_seconds{group="h",topic="t"}', values: 299x200 }
    alert_rule_test:
      - alertname: DuemqGroupLagging
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: warning, group: "g", topic: "t" }
            exp_annotations:
              summary: "g is more than 5 minutes behind in t."
              runbook: monitoring.md#duemqgrouplagging
  - interval: 1m
    input_series:
      - { series: 'duemq_group_lag_seconds{group="g",topic="t"}', values: 76x200 }
      - { series: 'duemq_group_lag_seconds{group="h",topic="t"}', values: 74x200 }
      - { series: 'duemq_retention_seconds', values: 100x200 }
    alert_rule_test:
      - alertname: DuemqExpiringUnconsumed
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: critical, group: "g", topic: "t" }
            exp_annotations:
              summary: "Messages in t will expire before g reads them."
              runbook: monitoring.md#duemqexpiringunconsumed
  - interval: 1m
    input_series:
      - { series: 'duemq_group_dead_letters{group="g"}', values: 1x200 }
      - { series: 'duemq_group_dead_letters{group="h"}', values: 0x200 }
    alert_rule_test:
      - alertname: DuemqDeadLetters
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: warning, group: "g" }
            exp_annotations:
              summary: "g has dead letters."
              runbook: monitoring.md#duemqdeadletters
  - interval: 1m
    input_series:
      - { series: 'duemq_replica_stalled{instance="a"}', values: 1x200 }
      - { series: 'duemq_replica_stalled{instance="b"}', values: 0x119 1 }
    alert_rule_test:
      - alertname: DuemqReplicaStalled
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: critical, instance: "a" }
            exp_annotations:
              summary: "A leader waits for a replica, or a follower copies nothing."
              runbook: monitoring.md#duemqreplicastalled
  - interval: 1m
    input_series:
      - { series: 'duemq_follower_in_sync{follower="a"}', values: 0x200 }
      - { series: 'duemq_follower_in_sync{follower="b"}', values: 1x117 0x3 }
    alert_rule_test:
      - alertname: DuemqReplicaBehind
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: warning, follower: "a" }
            exp_annotations:
              summary: "The follower a is not in sync."
              runbook: monitoring.md#duemqreplicabehind
  - interval: 1m
    input_series:
      - { series: 'duemq_replica_etcd_failing{instance="a"}', values: 1x200 }
      - { series: 'duemq_replica_etcd_failing{instance="b"}', values: 0x119 1 }
    alert_rule_test:
      - alertname: DuemqEtcdFailing
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: warning, instance: "a" }
            exp_annotations:
              summary: "etcd does not answer."
              runbook: monitoring.md#duemqetcdfailing
  - interval: 1m
    input_series:
      - { series: 'duemq_hold{instance="a",cause="restore"}', values: 1x200 }
      - { series: 'duemq_hold_covered_messages{instance="a",cause="restore"}', values: 7x200 }
      - { series: 'duemq_hold{instance="a",cause="damage"}', values: 0x200 }
      - { series: 'duemq_hold_covered_messages{instance="a",cause="damage"}', values: 0x200 }
      - { series: 'duemq_hold{instance="a",cause="clock"}', values: 1x200 }
      - { series: 'duemq_hold_covered_messages{instance="a",cause="clock"}', values: 9x200 }
      - { series: 'duemq_hold{instance="b",cause="export"}', values: 1x200 }
      - { series: 'duemq_hold_covered_messages{instance="b",cause="export"}', values: 256x200 }
      - { series: 'duemq_hold{instance="c",cause="export"}', values: 1x200 }
      - { series: 'duemq_hold_covered_messages{instance="c",cause="export"}', values: 3x200 }
      - { series: 'duemq_hold_waiting_messages{instance="a"}', values: 0x200 }
      - { series: 'duemq_hold_waiting_messages{instance="b"}', values: 0x200 }
      - { series: 'duemq_hold_waiting_messages{instance="c"}', values: 1x200 }
    alert_rule_test:
      - alertname: DuemqHold
        eval_time: 2h
        exp_alerts:
          - exp_labels: { severity: critical, instance: "a", cause: "restore" }
            exp_annotations:
              summary: "7 pending messages are on hold: restore."
              description: "`duemq hold` gives the missing span of time and the way out, and `duemq hold end` releases them."
              runbook: monitoring.md#duemqhold
          - exp_labels: { severity: critical, instance: "c", cause: "export" }
            exp_annotations:
              summary: "3 pending messages are on hold: export."
              description: "`duemq hold` gives the missing span of time and the way out, and `duemq hold end` releases them."
              runbook: monitoring.md#duemqhold
