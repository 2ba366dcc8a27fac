{{- with .Values.monitoring.dashboards }}
{{- if .enabled }}
{{- $settings := . }}
{{- range $path, $_ := $.Files.Glob "dashboards/*.yaml" }}
{{- $name := base $path | trimSuffix ".yaml" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-dashboard-{{ $name }}
  namespace: {{ $settings.namespace | default $.Release.Namespace | quote }}
  labels: {{- include "klamm.strings" (list (include "klamm.releaseLabels" $ | fromYaml) $settings.labels) | trim | nindent 4 }}
  annotations: {{- include "klamm.strings" (list $settings.annotations) | trim | nindent 4 }}
data:
  klamm-{{ $name }}.json: |
    {{- include "klamm.dashboard" (set ($.Files.Get $path | fromYaml) "name" $name) | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
