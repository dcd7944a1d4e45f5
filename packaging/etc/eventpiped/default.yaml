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

sinks:
  disk:
    type: file
    directory: /var/lib/eventpiped/traces
    rotate: {size: 64MiB, age: 5m}
    retain: {size: 1GiB, age: 24h}
