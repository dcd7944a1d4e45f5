# One eventpiped for all the .NET processes of a node. Put in the name of your image.
# The chart in packaging/helm makes the same objects.
# Its namespace must allow the `privileged` Pod Security level, for hostPID and hostPath.
# Apps need a writable /tmp or TMPDIR for their socket. On .NET 8, `stacks: false` also needs this in the app:
#   env: [{name: DOTNET_EventPipeEnableStackwalk, value: "1"}]
# For a crash's exception and method, also set DOTNET_DbgEnableMiniDump and DOTNET_EnableCrashReportOnly to "1",
# and DOTNET_DbgMiniDumpName to a file in a volume of the app's, which outlives its container.
apiVersion: v1
kind: ConfigMap
metadata:
  name: eventpiped-node
data:
  policy.yaml: |
    labels: {node: "${NODE_NAME:-}"}
    discovery: {host: true}
    http: {listen: ":9464"}
    policies:
      runtime:
        presets: [gc, thread-pool, jit, counters]
        budget: 1%
        min_age: 2s
        sinks: [disk, metrics]
      stacks:
        presets: [contention, exceptions]
        stacks: true
        budget: 1%
        min_age: 2s
        sinks: [disk]
      cpu:
        cpu: true
        budget: 1%
        min_age: 2s
        sinks: [disk]
      requests: {presets: [requests], budget: 0.3%, min_age: 2s, sinks: [disk]}
      # Evidence for findings, as in the built-in default: threads, and seconds of costlier events when a symptom shows.
      threads: {snapshot: threads, every: 10s, min_age: 2s, sinks: [disk]}
      allocations: {presets: [allocations], stacks: true, budget: 1%, duration: 3s, every: 10m, min_age: 5s, sinks: [disk]}
      origins: {presets: [origins], stacks: true, budget: 1%, start: trigger, duration: 3s, sinks: [disk]}
    triggers:
      who-allocates:
        {when: {symptom: [allocation, memory, gc, descriptors]}, start: allocations, cooldown: 15s, max_per_hour: 600}
      who-creates: {when: {symptom: [gc, timers, assemblies, threads]}, start: origins, cooldown: 15s, max_per_hour: 600}
      where-threads-stand: {when: {symptom: [locks, pool, stall, threads]}, start: threads, cooldown: 5s, max_per_hour: 600}
    sinks:
      disk: {type: file, directory: /traces, queue: 16MiB, retain: {size: 4GiB}}
      metrics: {type: prometheus}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: eventpiped
spec:
  selector:
    matchLabels: {app: eventpiped}
  template:
    metadata:
      labels: {app: eventpiped}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists  # apps run on tainted nodes too
      containers:
        - name: eventpiped
          image: eventpiped:0.1.0
          args: [run, --keep-going]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: metrics, containerPort: 9464}
          livenessProbe:
            exec: {command: [/usr/bin/eventpiped, status]}
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              # SYS_PTRACE opens /proc/PID/root, and DAC_OVERRIDE the sockets there. The kernel's sampler needs
              # PERFMON and IPC_LOCK, and a seccomp profile that allows perf_event_open. On Debian and Ubuntu
              # nodes it also needs kernel.perf_event_paranoid at most 2.
              add: [SYS_PTRACE, DAC_OVERRIDE, PERFMON, IPC_LOCK]
          volumeMounts:
            - {name: policies, mountPath: /etc/eventpiped, readOnly: true}
            - {name: traces, mountPath: /traces}
            - {name: state, mountPath: /var/lib/eventpiped}
            # The names of the kubelet's log files tell each container's namespace, pod and name.
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
      volumes:
        - name: policies
          configMap: {name: eventpiped-node, optional: true}
        - name: traces
          hostPath: {path: /var/lib/eventpiped-node/traces, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/eventpiped-node/state, type: DirectoryOrCreate}
        - name: container-logs
          hostPath: {path: /var/log/containers}
        - name: pod-logs
          hostPath: {path: /var/log/pods}
