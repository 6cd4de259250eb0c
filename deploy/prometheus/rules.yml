# The monitor's own health. Alerts about apps go to Alertmanager from the monitor itself.
# Every worker reports the store's values, so rules on those take max or min, never a sum.
groups:
  - name: foreshock
    rules:
      - alert: ForeshockDown
        expr: absent(up{job="foreshock"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No worker answers, so no app is watched. Check the process and the scrape's token.

      - alert: ForeshockWorkerDown
        expr: up{job="foreshock"} == 0 and on (job) max by (job) (up) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} does not answer. The others take its partitions."

      - alert: ForeshockStoreDown
        expr: max(foreshock_store_up) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No worker can read the store. Check the database.

      - alert: ForeshockCannotWrite
        expr: foreshock_troubles{kind="cannot_write"} > 0 unless on () max(foreshock_store_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The worker {{ $labels.instance }} cannot write to the store, so it takes no records. Check the disk."

      - alert: ForeshockCannotPage
        # A destination that fails has a rule of its own. One that no worker serves has not failed.
        expr: |
          max by (kind) (foreshock_troubles{kind=~"no_destination|unpaged"}) > 0
          or max by (kind) (foreshock_troubles{kind="destination"}) > 0 unless on () min(foreshock_destination_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Critical alerts reach nobody. The Health page says why.

      - alert: ForeshockRejectingMostRecords
        expr: max(foreshock_troubles{kind="rejects"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Most records are rejected, so faults go unseen. The Health page gives the reasons.

      - alert: ForeshockStalled
        # A stalled Kafka worker exits and starts again, which must not reset the wait.
        expr: avg_over_time(foreshock_healthy[10m]) < 0.6 unless on () max(foreshock_store_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The worker {{ $labels.instance }} makes no progress. Check its log, the broker and the disk."

      - alert: ForeshockFallingBehind
        # A backlog that shrinks is a monitor that is catching up.
        expr: |
          sum(max by (topic, partition) (foreshock_lag_records)) > 10000
          and sum(max by (topic, partition) (foreshock_lag_records))
            >= sum(max by (topic, partition) (foreshock_lag_records offset 10m))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The backlog in Kafka is large and does not shrink, so alerts come late. Add a worker.

      - alert: ForeshockRejectingRecords
        expr: |
          sum(increase(foreshock_records_total{outcome="rejected"}[30m])) > 20
          and sum(increase(foreshock_records_total{outcome="rejected"}[30m]))
            > 0.05 * sum(increase(foreshock_records_total[30m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of records are rejected. The Health page gives the reasons.

      - alert: ForeshockDestinationFailing
        expr: min by (destination) (foreshock_destination_up) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Messages to {{ $labels.destination }} are not delivered. The Health page gives the error."

      - alert: ForeshockMessagesGivenUp
        expr: max by (destination) (increase(foreshock_delivery_given_up_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} refused a message for good. It is kept among the rejected records."

      - alert: ForeshockSourceFailing
        expr: min by (source) (foreshock_source_up) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Polls of {{ $labels.source }} have failed for an hour. The Health page gives the error."
