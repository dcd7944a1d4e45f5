# A flight recorder: the last minute stays in memory, and nothing is written until you ask.
#   eventpiped run -c examples/ring.yaml
#   eventpiped dump -c examples/ring.yaml
policies:
  recent:
    presets: [gc, contention, exceptions, thread-pool, counters]
    cpu: true
    stacks: true
    max_rate: 50000
    sinks: [blackbox]

sinks:
  blackbox:
    type: ring
    keep: {age: 60s, size: 16MiB}   # the size is for all processes together
    directory: ${TRACE_DIRECTORY:-./traces}/dumps
    retain: {size: 512MiB}
