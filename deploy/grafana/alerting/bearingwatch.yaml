# The daemon has already applied delays and deadbands, so these fire at once. Each reads every sensor's last
# report, so an alarm does not resolve because its gateway fell silent. Shelved sensors are left out.
# They look back two days, since InfluxDB 3 Core refuses a query that spans three.
apiVersion: 1
groups:
  - name: bearingwatch
    folder: bearingwatch
    interval: 30s
    rules:
      - &rule
        uid: bearingwatch-alarm
        title: Bearing alarm
        labels: {severity: critical}
        for: 0s
        noDataState: OK
        execErrState: KeepLast
        condition: firing
        data:
          - &query
            refId: rows
            datasourceUid: bearingwatch
            relativeTimeRange: {from: 172800, to: 0}
            model: &model
              rawQuery: true
              resultFormat: time_series
              query: >-
                SELECT count(alert) FROM (SELECT last(alert) AS alert, shelved FROM bearing_health
                WHERE time > now() - 2d GROUP BY machine, bearing, axis)
                WHERE alert = 'alarm' AND shelved = false GROUP BY machine, bearing, axis
          - &count
            refId: count
            datasourceUid: __expr__
            model: {type: reduce, reducer: last, expression: rows}
          - &firing
            refId: firing
            datasourceUid: __expr__
            model: {type: threshold, expression: count, conditions: [{evaluator: {type: gt, params: [0]}}]}

      - <<: *rule
        uid: bearingwatch-warning
        title: Bearing warning
        labels: {severity: warning}
        data:
          - <<: *query
            model:
              <<: *model
              query: >-
                SELECT count(alert) FROM (SELECT last(alert) AS alert, shelved FROM bearing_health
                WHERE time > now() - 2d GROUP BY machine, bearing, axis)
                WHERE alert = 'warning' AND shelved = false GROUP BY machine, bearing, axis
          - *count
          - *firing

      - <<: *rule
        uid: bearingwatch-sensor
        title: Sensor silent or broken
        labels: {severity: warning}
        data:
          - <<: *query
            model:
              <<: *model
              query: >-
                SELECT count(open) FROM (SELECT last(sensor_alert) AS open, shelved FROM bearing_health
                WHERE time > now() - 2d GROUP BY machine, bearing, axis)
                WHERE open = true AND shelved = false GROUP BY machine, bearing, axis
          - *count
          - *firing

      # Only changes are recorded. A cleared alert gives 0, and one that is too old to be read stays as it was.
      - <<: *rule
        uid: bearingwatch-broker
        title: Broker unreachable
        noDataState: KeepLast
        data:
          - <<: *query
            model:
              <<: *model
              query: >-
                SELECT last(severity) AS count FROM bearing_alert
                WHERE kind = 'broker' AND time > now() - 2d GROUP BY gateway
          - *count
          - *firing

      # The one thing that the daemon can't tell you itself. It reports every sensor at least once a minute.
      - <<: *rule
        uid: bearingwatch-silent
        title: No reports from bearingwatch
        noDataState: Alerting
        execErrState: Alerting
        data:
          - <<: *query
            model:
              <<: *model
              query: >-
                SELECT count(known) - count(fresh) FROM
                (SELECT last(severity) AS known, reason FROM bearing_health
                WHERE time > now() - 2d GROUP BY machine, bearing, axis),
                (SELECT last(severity) AS fresh, reason FROM bearing_health
                WHERE time > now() - 3m GROUP BY machine, bearing, axis)
                WHERE reason != 'no longer monitored' fill(0)
          - *count
          - *firing
