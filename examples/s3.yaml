# A compressed trace of each minute, in a bucket of S3 or of a server that speaks its protocol.
# The credentials come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or from the role of the pod or task.
#   BUCKET=my-traces eventpiped run -c examples/s3.yaml
policies:
  runtime:
    presets: [gc, contention, exceptions, counters]
    cpu: true
    stacks: true
    budget: 1%
    sinks: [archive]

sinks:
  archive:
    type: s3
    bucket: ${BUCKET:-traces}
    prefix: "{namespace}/{pod}/"   # each is _ outside Kubernetes
    region: ${AWS_REGION:-eu-west-1}
    # endpoint: http://127.0.0.1:8333   # for a server other than Amazon's
    compression: zstd
    spool: {size: 256MiB}   # files wait on disk until the bucket has them, across restarts too
