apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-node
data:
  policy.yaml: {{ toJson .Values.policy }}
  {{- range $name, $text := .Values.policyFiles }}
  {{- if or (eq $name "policy.yaml") (not (regexMatch "^[^.].*[.]ya?ml$" $name)) }}
  {{- fail (printf "policyFiles: %q must end in .yaml, and be neither hidden nor policy.yaml" $name) }}
  {{- end }}
  {{ quote $name }}: {{ toJson $text }}
  {{- end }}
