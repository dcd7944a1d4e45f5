# Traces every .NET process on this machine to rotating files. Saving this file applies it, and
# `eventpiped check` tests it. Every *.yaml file in /etc/eventpiped is read.
state_directory: /var/lib/eventpiped

discovery:
  directories: [/tmp]
  host: true  # also services with PrivateTmp, and containers

policies:
  runtime:
    presets: [gc, thread-pool, jit, counters]
    budget: 1%
    min_age: 2s
    sinks: [disk]
  stacks:
    presets: [contention, exceptions]
    stacks: true
    budget: 1%
    min_age: 2s
    sinks: [disk]
  requests:
    presets: [requests]
    budget: 0.3%
    min_age: 2s
    sinks: [disk]
  cpu:
    cpu: true
    budget: 1%
    min_age: 2s
    sinks: [disk]
  threads:
    snapshot: threads
    every: 10s
    min_age: 2s
    sinks: [disk]
  allocations:
    presets: [allocations]
    stacks: true
    budget: 1%
    duration: 3s
    every: 10m
    min_age: 5s
    sinks: [disk]
  origins:
    presets: [origins]
    stacks: true
    budget: 1%
    start: trigger
    duration: 3s
    sinks: [disk]
  waits:
    presets: [waits]
    stacks: true
    budget: 1%
    start: trigger
    duration: 3s
    sinks: [disk]

# When a symptom shows, these record the costlier evidence for a few seconds.
triggers:
  who-allocates:
    when: {symptom: [allocation, memory, gc, descriptors]}
    start: allocations
    cooldown: 15s
    max_per_hour: 600
  who-creates:
    when: {symptom: [gc, timers, assemblies, threads]}
    start: origins
    cooldown: 15s
    max_per_hour: 600
  who-waits:
    when: {symptom: pool}
    start: waits
    cooldown: 15s
    max_per_hour: 600
  where-threads-stand:
    when: {symptom: [locks, pool, stall, threads]}
    start: threads
    cooldown: 5s
    max_per_hour: 600

sinks:
  disk:
    type: file
    directory: /var/lib/eventpiped/traces
    rotate: {size: 64MiB, age: 5m}
    retain: {size: 1GiB, age: 24h}
