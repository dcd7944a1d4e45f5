# Prometheus alert rules for findings and for lost data. Add this file to `rule_files`.
groups:
  - name: eventpiped-findings
    rules:
      - alert: EventpipedFinding
        expr: eventpiped_finding{kind!~"abnormal_exit|oom_kill"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.process }} has the finding {{ $labels.kind }}"
          description: "`eventpiped status` on {{ $labels.instance }} names the culprit."
      # A crash is over before any scrape, so its series has the value 0. The rule looks for a series that is new.
      - alert: EventpipedCrash
        expr: eventpiped_finding{kind=~"abnormal_exit|oom_kill"} unless last_over_time(eventpiped_finding[1h] offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.process }} ended with {{ $labels.kind }}"
          description: "`eventpiped status` on {{ $labels.instance }} says how it ended."
  - name: eventpiped-loss
    rules:
      - alert: EventpipedRecordingLosesEvents
        expr: increase(eventpiped_recording_lost_events_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Policy {{ $labels.policy }} lost events of {{ $labels.process }}: {{ $labels.reason }}"
      - alert: EventpipedSinkDropsEvents
        expr: increase(eventpiped_sink_dropped_events_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} dropped events: {{ $labels.reason }}"
      - alert: EventpipedSinkFailing
        expr: eventpiped_sink_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} cannot deliver, and drops events once its queue or spool is full"
      - alert: EventpipedPolicyInvalid
        expr: eventpiped_reload_last_succeeded == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The policy file on {{ $labels.instance }} has errors, so its changes are not in force"
