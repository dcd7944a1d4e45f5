# A compressed trace of each minute, uploaded to any server that takes PUT.
#   eventpiped run -c examples/http.yaml
policies:
  runtime:
    presets: [gc, contention, exceptions]
    cpu: true
    stacks: true
    max_rate: 50000
    sinks: [archive]

sinks:
  archive:
    type: http
    url: ${ARCHIVE:-http://127.0.0.1:8080}/traces/{file}
    # headers: {Authorization: {env: ARCHIVE_TOKEN}}
    compression: zstd
    rotate: {size: 16MiB, age: 1m}
    spool: {size: 256MiB}   # files wait on disk until the server accepts them, across restarts too
