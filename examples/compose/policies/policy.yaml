discovery:
  listen: {path: /diag/eventpiped.sock, mode: "0666"}  # for any user, but only these two containers have /diag
policies:
  runtime:
    presets: [gc, thread-pool, jit, counters]
    max_rate: 50000
    sinks: [disk]
  stacks:
    presets: [contention, exceptions]
    stacks: true
    max_rate: 2000
    sinks: [disk]
  cpu:
    cpu: true
    max_rate: 50000
    sinks: [disk]
sinks:
  disk: {type: file, directory: /traces, queue: 16MiB, retain: {size: 1GiB}}
