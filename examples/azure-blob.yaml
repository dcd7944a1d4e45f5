# A compressed trace of each minute, in a container of Azure Blob Storage.
#   CONTAINER_URL=https://ACCOUNT.blob.core.windows.net/traces eventpiped run -c examples/azure-blob.yaml
policies:
  runtime:
    presets: [gc, contention, exceptions, counters]
    cpu: true
    stacks: true
    budget: 1%
    sinks: [archive]

sinks:
  archive:
    type: azure-blob
    url: ${CONTAINER_URL:-http://127.0.0.1:10000/devstoreaccount1/traces}
    sas: {file: /run/secrets/sas}   # a shared access signature that allows create and write
    compression: zstd
