# Exceptions as logs, and the runtime's numbers as metrics, to an OpenTelemetry receiver (OTLP over HTTP).
#   eventpiped run -c examples/otlp.yaml
x-receiver: &receiver
  type: otlp
  endpoint: ${OTLP_ENDPOINT:-http://127.0.0.1:4318}
  compression: ${OTLP_COMPRESSION:-gzip}   # none for the Aspire dashboard
  # headers: {Authorization: {file: /run/secrets/otlp}}

policies:
  runtime:
    presets: [counters, gc, contention, thread-pool]
    interval: 5s
    sinks: [metrics]
  exceptions:
    presets: [exceptions]
    stacks: true
    max_rate: 500
    sinks: [logs-and-metrics]

sinks:
  logs-and-metrics: *receiver
  # Without `signals`, each GC and counter event would become a log record too.
  metrics:
    <<: *receiver
    signals: [metrics]
