# For `promtool test rules`. The series have one value a minute.
rule_files: [../../packaging/monitoring/alerts.yaml]
tests:
  - name: a finding alerts while it goes on
    interval: 1m
    input_series:
      - {series: 'eventpiped_finding{instance="a:9464",process="Shop",kind="deadlock"}', values: _ 1 1 0 0}
    alert_rule_test:
      - eval_time: 1m
        alertname: EventpipedFinding
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:9464", process: Shop, kind: deadlock}
            exp_annotations:
              summary: Shop has the finding deadlock
              description: "`eventpiped status` on a:9464 names the culprit."
      - {eval_time: 1m, alertname: EventpipedCrash}
      - {eval_time: 3m, alertname: EventpipedFinding}

  - name: a crash alerts for ten minutes, and not again after missed scrapes
    interval: 1m
    input_series:
      - {series: 'eventpiped_finding{instance="a:9464",process="Shop",kind="oom_kill"}', values: _x5 0x15 stale _x6 0x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: EventpipedCrash}
      - eval_time: 14m
        alertname: EventpipedCrash
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:9464", process: Shop, kind: oom_kill}
            exp_annotations:
              summary: Shop ended with oom_kill
              description: "`eventpiped status` on a:9464 says how it ended."
      - {eval_time: 15m, alertname: EventpipedCrash}
      - {eval_time: 33m, alertname: EventpipedCrash}

  - name: one lost event alerts, and an old loss or a restart does not
    interval: 1m
    input_series:
      - series: eventpiped_recording_lost_events_total{process="Shop",policy="cpu",reason="kernel_buffer"}
        values: 0 0 1x15 0x5
      - {series: 'eventpiped_sink_dropped_events_total{sink="disk",reason="queue_full"}', values: 0 0 1x15 0x5}
      - {series: 'eventpiped_sink_dropped_events_total{sink="disk",reason="sink_failed"}', values: 0x22}
    alert_rule_test:
      - eval_time: 2m
        alertname: EventpipedRecordingLosesEvents
        exp_alerts:
          - exp_labels: {severity: warning, process: Shop, policy: cpu, reason: kernel_buffer}
            exp_annotations: {summary: "Policy cpu lost events of Shop: kernel_buffer"}
      - eval_time: 2m
        alertname: EventpipedSinkDropsEvents
        exp_alerts:
          - exp_labels: {severity: warning, sink: disk, reason: queue_full}
            exp_annotations: {summary: "Sink disk dropped events: queue_full"}
      - {eval_time: 20m, alertname: EventpipedRecordingLosesEvents}
      - {eval_time: 20m, alertname: EventpipedSinkDropsEvents}

  - name: a failing sink and a bad policy file alert after five minutes
    interval: 1m
    input_series:
      - {series: 'eventpiped_sink_failing{sink="bucket"}', values: 0 1x10}
      - {series: 'eventpiped_reload_last_succeeded{instance="a:9464"}', values: 1 0x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: EventpipedSinkFailing}
      - {eval_time: 5m, alertname: EventpipedPolicyInvalid}
      - eval_time: 6m
        alertname: EventpipedSinkFailing
        exp_alerts:
          - exp_labels: {severity: warning, sink: bucket}
            exp_annotations: {summary: "Sink bucket cannot deliver, and drops events once its queue or spool is full"}
      - eval_time: 6m
        alertname: EventpipedPolicyInvalid
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:9464"}
            exp_annotations: {summary: "The policy file on a:9464 has errors, so its changes are not in force"}
