# Adds a policy file to the sidecar's ConfigMap: at any finding, evidence goes to a bucket, where it outlives the pod.
#   kubectl patch configmap eventpiped --patch-file evidence-patch.yaml
# The variables and the credentials come from the Secret eventpiped-bucket.
data:
  evidence.yaml: |
    policies:
      evidence-threads: {snapshot: threads, start: trigger, sinks: [bucket]}
      evidence-events:
        presets: [gc, thread-pool, counters, contention, exceptions, allocations]
        stacks: true
        cpu: true
        budget: 2%
        start: trigger
        duration: 10s
        sinks: [bucket]
    triggers:
      keep-evidence: {when: {finding: "*"}, start: [evidence-threads, evidence-events]}
    sinks:
      bucket: {type: s3, bucket: "${BUCKET}", prefix: "${POD_NAME}/"}
