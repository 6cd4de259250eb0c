# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: one worker down warns, and the last one pages
    interval: 1m
    input_series:
      - {series: 'up{job="foreshock",instance="a"}', values: 0x40}
      - {series: 'up{job="foreshock",instance="b"}', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: ForeshockDown, eval_time: 15m, exp_alerts: []}
      - alertname: ForeshockWorkerDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: foreshock, instance: a}
            exp_annotations:
              summary: The worker a does not answer. The others take its partitions.
      - {alertname: ForeshockDown, eval_time: 22m, exp_alerts: []}
      - alertname: ForeshockDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker answers, so no app is watched. Check the process and the scrape's token.
      - {alertname: ForeshockWorkerDown, eval_time: 40m, exp_alerts: []}

  - name: workers that vanish from discovery page
    interval: 1m
    input_series:
      - {series: 'up{job="foreshock",instance="a"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: ForeshockDown, eval_time: 5m, exp_alerts: []}
      - alertname: ForeshockDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker answers, so no app is watched. Check the process and the scrape's token.

  - name: a lost store pages once, and not for each stalled worker
    interval: 1m
    input_series:
      - {series: 'foreshock_store_up{instance="a"}', values: 1x5 0x30}
      - {series: 'foreshock_store_up{instance="b"}', values: 1x5 0x30}
      - {series: 'foreshock_healthy{instance="a"}', values: 1x6 0x30}
    alert_rule_test:
      - {alertname: ForeshockStoreDown, eval_time: 7m, exp_alerts: []}
      - alertname: ForeshockStoreDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker can read the store. Check the database.
      - {alertname: ForeshockStalled, eval_time: 20m, exp_alerts: []}

  - name: a stall pages through restarts, and a hiccup does not
    interval: 1m
    input_series:
      - {series: 'foreshock_healthy{instance="a"}', values: 1x10 0x3 1 0x3 1 0x3}
      - {series: 'foreshock_healthy{instance="b"}', values: 1x15 0 0 1x10}
    alert_rule_test:
      - alertname: ForeshockStalled
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: The worker a makes no progress. Check its log, the broker and the disk.

  - name: a growing backlog warns, also when its partition moves
    interval: 1m
    input_series:
      - {series: 'foreshock_lag_records{instance="a",topic="t",partition="0"}', values: 20000+100x14 stale}
      - {series: 'foreshock_lag_records{instance="b",topic="t",partition="0"}', values: _x15 21500+100x30}
    alert_rule_test:
      - alertname: ForeshockFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The backlog in Kafka is large and does not shrink, so alerts come late. Add a worker.

  - name: a shrinking backlog does not
    interval: 1m
    input_series:
      - {series: 'foreshock_lag_records{instance="a",topic="t",partition="0"}', values: 900000-1000x60}
    alert_rule_test:
      - {alertname: ForeshockFallingBehind, eval_time: 50m, exp_alerts: []}

  - name: rejects warn by their share
    interval: 1m
    input_series:
      - {series: 'foreshock_records_total{outcome="used"}', values: 0+1000x90}
      - {series: 'foreshock_records_total{outcome="rejected"}', values: 0+10x44 450+200x45}
    alert_rule_test:
      - {alertname: ForeshockRejectingRecords, eval_time: 44m, exp_alerts: []}
      - alertname: ForeshockRejectingRecords
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than 5% of records are rejected. The Health page gives the reasons.

  - name: what all workers report alerts once
    interval: 1m
    input_series:
      - {series: 'foreshock_destination_up{instance="a",destination="slack"}', values: 1x5 0x70}
      - {series: 'foreshock_destination_up{instance="b",destination="slack"}', values: 1x5 0x70}
      - {series: 'foreshock_delivery_given_up_total{instance="a",destination="slack"}', values: 0x5 1x90}
      - {series: 'foreshock_delivery_given_up_total{instance="b",destination="slack"}', values: 0x5 1x90}
      - {series: 'foreshock_source_up{instance="a",source="play"}', values: 0x70}
      - {series: 'foreshock_source_up{instance="b",source="play"}', values: 0x70}
    alert_rule_test:
      - {alertname: ForeshockDestinationFailing, eval_time: 10m, exp_alerts: []}
      - alertname: ForeshockDestinationFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, destination: slack}
            exp_annotations:
              summary: Messages to slack are not delivered. The Health page gives the error.
      - {alertname: ForeshockMessagesGivenUp, eval_time: 5m, exp_alerts: []}
      - alertname: ForeshockMessagesGivenUp
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, destination: slack}
            exp_annotations:
              summary: slack refused a message for good. It is kept among the rejected records.
      - {alertname: ForeshockMessagesGivenUp, eval_time: 80m, exp_alerts: []}
      - {alertname: ForeshockSourceFailing, eval_time: 50m, exp_alerts: []}
      - alertname: ForeshockSourceFailing
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, source: play}
            exp_annotations:
              summary: Polls of play have failed for an hour. The Health page gives the error.

  - name: a monitor that cannot write, page or read its records says so
    interval: 1m
    input_series:
      - {series: 'foreshock_troubles{instance="a",kind="cannot_write"}', values: 0x5 1x30}
      - {series: 'foreshock_troubles{instance="a",kind="no_destination"}', values: 0x5 1x30}
      - {series: 'foreshock_troubles{instance="b",kind="no_destination"}', values: 0x5 1x30}
      - {series: 'foreshock_troubles{instance="a",kind="rejects"}', values: 0x5 1x30}
    alert_rule_test:
      - {alertname: ForeshockCannotPage, eval_time: 5m, exp_alerts: []}
      - alertname: ForeshockCannotWrite
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: cannot_write}
            exp_annotations:
              summary: The worker a cannot write to the store, so it takes no records. Check the disk.
      - alertname: ForeshockCannotPage
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, kind: no_destination}
            exp_annotations:
              summary: Critical alerts reach nobody. The Health page says why.
      - alertname: ForeshockRejectingMostRecords
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Most records are rejected, so faults go unseen. The Health page gives the reasons.
