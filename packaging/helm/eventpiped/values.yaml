image:
  repository: eventpiped
  tag: ""  # by default the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

nodeSelector: {kubernetes.io/os: linux}
tolerations:
  - operator: Exists  # apps run on tainted nodes too
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {cpu: "1", memory: 512Mi}

# The daemon never calls the Kubernetes API. An existing account is only for a cloud's workload identity.
serviceAccountName: ""
# For the policies' ${VARIABLES} and a bucket's credentials.
env: []
envFrom: []

# The node's folder for traces and state.
hostFolder: /var/lib/eventpiped-node
# The port of `http.listen` in the policy.
port: 9464

# More policy files, as file name: text. An upgrade that changes only policies restarts no pod.
policyFiles: {}
# The main policy file. It is text, so that Helm leaves its values as they are written.
policy: |
  labels: {node: "${NODE_NAME:-}"}
  discovery: {host: true}
  http: {listen: ":9464"}
  policies:
    runtime:
      presets: [gc, thread-pool, jit, counters]
      budget: 1%
      min_age: 2s
      sinks: [disk, metrics]
    stacks:
      presets: [contention, exceptions]
      stacks: true
      budget: 1%
      min_age: 2s
      sinks: [disk]
    cpu:
      cpu: true
      budget: 1%
      min_age: 2s
      sinks: [disk]
    requests: {presets: [requests], budget: 0.3%, min_age: 2s, sinks: [disk]}
    # Evidence for findings, as in the built-in default: threads, and seconds of costlier events when a symptom shows.
    threads: {snapshot: threads, every: 10s, min_age: 2s, sinks: [disk]}
    allocations: {presets: [allocations], stacks: true, budget: 1%, duration: 3s, every: 10m, min_age: 5s, sinks: [disk]}
    origins: {presets: [origins], stacks: true, budget: 1%, start: trigger, duration: 3s, sinks: [disk]}
  triggers:
    who-allocates:
      {when: {symptom: [allocation, memory, gc, descriptors]}, start: allocations, cooldown: 15s, max_per_hour: 600}
    who-creates: {when: {symptom: [gc, timers, assemblies, threads]}, start: origins, cooldown: 15s, max_per_hour: 600}
    where-threads-stand: {when: {symptom: [locks, pool, stall, threads]}, start: threads, cooldown: 5s, max_per_hour: 600}
  sinks:
    disk: {type: file, directory: /traces, queue: 16MiB, retain: {size: 4GiB}}
    metrics: {type: prometheus}
