# eventpiped as a native sidecar, for Kubernetes 1.29 or later. Put in the names of your two images.
# The pod meets the `restricted` Pod Security level. An edit of the ConfigMap takes effect without a restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: eventpiped
data:
  policy.yaml: |
    labels: {pod: "${POD_NAME:-}"}
    discovery:
      listen: {path: /diag/eventpiped.sock, mode: "0666"}  # for any user, but only this pod has /diag
    http: {listen: ":9464"}  # the pod shares its ports, so it must be one that the app does not use
    policies:
      runtime:
        presets: [gc, thread-pool, jit, counters]
        budget: 1%
        sinks: [disk, metrics]
      stacks:
        presets: [contention, exceptions]
        stacks: true
        budget: 1%
        sinks: [disk]
      cpu:
        cpu: true
        budget: 1%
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
      disk: {type: file, directory: /traces, queue: 16MiB, retain: {size: 512MiB}}
      metrics: {type: prometheus}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-app
spec:
  selector:
    matchLabels: {app: my-app}
  template:
    metadata:
      labels: {app: my-app}
    spec:
      # As it stands, `cpu` uses the runtime's sampler. The kernel's needs `shareProcessNamespace: true`, and
      # the sidecar either as root with PERFMON, SYS_PTRACE, DAC_OVERRIDE and IPC_LOCK, or as the app's user and
      # group with kernel.perf_event_paranoid at most 2 and a seccomp profile that allows perf_event_open.
      # Debian and Ubuntu nodes need that kernel setting for root too.
      initContainers:
        - name: eventpiped
          image: eventpiped:0.1.0
          restartPolicy: Always
          args: [run, --keep-going]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          envFrom:
            - secretRef: {name: eventpiped-bucket, optional: true}  # for evidence-patch.yaml
          ports:
            - {name: metrics, containerPort: 9464}
          # A startup probe would hold the app back, and a readiness probe would count for the whole pod.
          # `status` answers even when the policy file is bad, and /healthz might not.
          livenessProbe:
            exec: {command: [/usr/bin/eventpiped, status]}
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {cpu: 500m, memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 1654
            runAsGroup: 1654
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: policies, mountPath: /etc/eventpiped, readOnly: true}  # a subPath would never be updated
            - {name: diag, mountPath: /diag}
            - {name: traces, mountPath: /traces}
            - {name: state, mountPath: /var/lib/eventpiped}
      containers:
        - name: app
          image: my-app:1.0
          env:
            - {name: DOTNET_DiagnosticPorts, value: "/diag/eventpiped.sock,nosuspend"}
            - {name: DOTNET_EventPipeEnableStackwalk, value: "1"}  # lets .NET 8 honour `stacks: false`
            # A crash leaves a report, which the sidecar can read if the app runs as the same user.
            - {name: DOTNET_DbgEnableMiniDump, value: "1"}
            - {name: DOTNET_EnableCrashReportOnly, value: "1"}
            - {name: DOTNET_DbgMiniDumpName, value: /diag/app}
          securityContext:  # only the Pod Security level asks for these
            runAsNonRoot: true
            runAsUser: 1654
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: diag, mountPath: /diag}
      volumes:
        - name: policies
          configMap: {name: eventpiped, optional: true}  # the pod starts without it
        - {name: diag, emptyDir: {}}
        - {name: traces, emptyDir: {}}  # no sizeLimit, which evicts the pod; `retain` is the cap
        - {name: state, emptyDir: {}}
