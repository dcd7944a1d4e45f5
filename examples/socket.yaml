# An app's own EventSource, as JSON lines to a TCP collector.
#   nc -lk 127.0.0.1 9000
#   eventpiped run -c examples/socket.yaml
policies:
  orders:
    providers:
      - name: Shop-Orders   # all keywords
        level: verbose
    presets: [exceptions]
    redact: ["*Password*", ConnectionString]   # these fields never leave the host
    sinks: [collector]

sinks:
  collector:
    type: socket
    address: ${COLLECTOR:-tcp://127.0.0.1:9000}   # or tls://host:port, unix:///path
    format: jsonl
    queue: 16MiB   # what waits while the collector is away; beyond it, losses are counted
