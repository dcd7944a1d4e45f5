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
sinks:
  disk: {type: file, directory: /traces, queue: 16MiB, retain: {size: 1GiB}}
