# The runtime's counters, histograms of GC pauses and lock waits, and ASP.NET Core's meter, for Prometheus.
#   eventpiped run -c examples/prometheus.yaml
#   curl http://127.0.0.1:9464/metrics
http:
  listen: ${LISTEN:-127.0.0.1:9464}   # 0.0.0.0:9464 in a container

policies:
  metrics:
    presets: [counters, gc, contention, exceptions, thread-pool]
    meters: [Microsoft.AspNetCore.Hosting]   # add the app's own
    interval: 5s
    sinks: [metrics]

sinks:
  metrics: {type: prometheus}
