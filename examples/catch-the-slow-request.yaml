# When requests get slow, write out what led up to it, then look closer for half a minute.
#   eventpiped run -c examples/catch-the-slow-request.yaml
#   eventpiped report traces
policies:
  recent:
    presets: [gc, contention, thread-pool]
    meters: [Microsoft.AspNetCore.Hosting]   # has http.server.request.duration, from .NET 8
    cpu: true
    stacks: true
    max_rate: 50000
    sinks: [blackbox]
  closer-look:
    start: trigger
    duration: 30s
    presets: [waits, http]
    cpu: {mode: wall}   # blocked threads too
    stacks: true
    sinks: [disk]

sinks:
  blackbox:
    type: ring
    keep: {age: 60s, size: 16MiB}
    directory: ${TRACE_DIRECTORY:-./traces}/dumps
  disk:
    type: file
    directory: ${TRACE_DIRECTORY:-./traces}/closer-look

x-response: &response
  dump: blackbox
  after: 5s   # the dump holds the aftermath too
  start: closer-look
  cooldown: 10m

triggers:
  slow-request:
    <<: *response
    when: {metric: http.server.request.duration, above: 1s}
  # Two usual causes, which every version of .NET reports.
  slow-gc:
    <<: *response
    when: {metric: dotnet.gc.pause.duration, above: 200ms}
  lock-convoy:
    <<: *response
    when: {metric: dotnet.monitor.lock_wait.duration, above: 500ms}
