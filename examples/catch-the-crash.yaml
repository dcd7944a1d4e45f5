# Keep the last minute of each process in memory, and write it out when one crashes or is killed.
#   eventpiped run -c examples/catch-the-crash.yaml
#   eventpiped report traces/dumps
# The runtime sends its events every 100 ms. The last batch, usually with the fatal exception, dies with it.
# So start the app with DOTNET_DbgEnableMiniDump=1 DOTNET_EnableCrashReportOnly=1: the dump then has its crash report.
policies:
  runtime:
    presets: [gc, thread-pool, counters]   # the memory curve before an out-of-memory kill
    sinks: [blackbox]
  problems:
    presets: [exceptions, contention]
    cpu: true
    stacks: true
    max_rate: 50000
    sinks: [blackbox]

sinks:
  blackbox:
    type: ring
    keep: {age: 60s, size: 16MiB}
    directory: ${TRACE_DIRECTORY:-./traces}/dumps
    retain: {size: 512MiB}

triggers:
  crash:
    when: {exit: abnormal}
    dump: blackbox
    max_per_hour: 6   # a crash loop cannot fill the disk
