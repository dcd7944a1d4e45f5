# Continuous CPU profiles in Pyroscope.
#   eventpiped run -c examples/pyroscope.yaml
labels:
  environment: ${ENVIRONMENT:-development}

policies:
  cpu:
    cpu:
      frequency: 49   # samples a second for each running thread
      budget: 1%      # of the app's time; beyond it, sampling runs in windows
    sinks: [profiles]

sinks:
  profiles:
    type: pyroscope
    endpoint: ${PYROSCOPE:-http://127.0.0.1:4040}
    interval: 10s
