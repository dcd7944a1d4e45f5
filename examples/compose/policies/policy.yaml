discovery:
  listen: {path: /diag/eventpiped.sock, mode: "0666"}  # for any user, but only these two containers have /diag
policies:
  runtime:
    presets: [gc, thread-pool, jit, counters]
    budget: 1%
    sinks: [disk]
  stacks:
    presets: [contention, exceptions]
    stacks: true
    budget: 1%
    sinks: [disk]
  cpu:
    cpu: true
    budget: 1%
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
  disk: {type: file, directory: /traces, queue: 16MiB, retain: {size: 1GiB}}
