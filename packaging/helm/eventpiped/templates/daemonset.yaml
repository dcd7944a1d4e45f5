apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ quote .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ quote .Release.Name }}}
  template:
    metadata:
      labels: {{ toJson (merge (dict "app" .Release.Name) .Values.podLabels) }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      serviceAccountName: {{ quote .Values.serviceAccountName }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      containers:
        - name: eventpiped
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --keep-going]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          envFrom: {{ toJson .Values.envFrom }}
          ports:
            - {name: metrics, containerPort: {{ .Values.port }}}
          livenessProbe:
            exec: {command: [/usr/bin/eventpiped, status]}
            periodSeconds: 30
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              # SYS_PTRACE opens /proc/PID/root, and DAC_OVERRIDE the sockets there. The others are for the kernel's sampler.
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
          configMap: {name: {{ .Release.Name }}-node, optional: true}
        - name: traces
          hostPath: {path: "{{ .Values.hostFolder }}/traces", type: DirectoryOrCreate}
        - name: state
          hostPath: {path: "{{ .Values.hostFolder }}/state", type: DirectoryOrCreate}
        - name: container-logs
          hostPath: {path: /var/log/containers}
        - name: pod-logs
          hostPath: {path: /var/log/pods}
