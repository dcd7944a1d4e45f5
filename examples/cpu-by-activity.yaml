# Which endpoint burns the CPU? Each sample carries the request that its thread was working for.
#   eventpiped run -c examples/cpu-by-activity.yaml
#   eventpiped convert traces --to speedscope --by activity -o cpu.json
policies:
  cpu-by-activity:
    cpu: true
    presets: [activities]
    # Following activities costs CPU on every request, outside the sampler's budget,
    # so it runs for half a minute in every ten.
    duration: 30s
    every: 10m
    sinks: [disk]

sinks:
  disk:
    type: file
    directory: ${TRACE_DIRECTORY:-./traces}
