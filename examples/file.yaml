# Runtime events and CPU samples of every .NET process, in rotating files.
#   eventpiped run -c examples/file.yaml
#   eventpiped report traces
policies:
  runtime:
    presets: [gc, thread-pool, counters]
    sinks: [disk]
  # Stacks are per policy, so only the events that need them pay for them.
  problems:
    presets: [contention, exceptions]
    stacks: true
    max_rate: 2000   # events a second; an exception storm pauses the session
    sinks: [disk]
  cpu:
    cpu: true
    sinks: [disk]

sinks:
  disk:
    type: file
    directory: ${TRACE_DIRECTORY:-./traces}
    rotate: {size: 64MiB, age: 5m}   # each file opens alone, with method names
    retain: {size: 1GiB, age: 24h}
