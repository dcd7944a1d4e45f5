# Each exception as a JSON line with its named stack, for a container's log pipeline or for jq.
#   eventpiped run -c examples/stdout.yaml | jq .fields
labels:
  pod: ${POD_NAME:-local}

policies:
  exceptions:
    presets: [exceptions]
    stacks: true
    max_rate: 500
    sinks: [console]

sinks:
  console: {type: stdout}
