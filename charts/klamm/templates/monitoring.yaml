{{- $labels := include "klamm.strings" (list (include "klamm.releaseLabels" . | fromYaml) .Values.monitoring.labels) | trim }}
{{- if include "klamm.makes" (list . "PodMonitor") }}
---
# The operator, and the brokers of every cluster that it serves.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if .Values.operator.watchAllNamespaces }}
  namespaceSelector:
    any: true
  {{- end }}
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [klamm-broker, klamm-operator]}
  podTargetLabels: [app.kubernetes.io/name, klamm.dev/cluster]
  podMetricsEndpoints:
    - port: metrics
      {{- with .Values.monitoring.podMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      # What Strimzi's dashboards select by.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_klamm_dev_cluster], targetLabel: strimzi_io_cluster}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: kubernetes_pod_name}
{{- end }}
{{- if include "klamm.makes" (list . "PrometheusRule") }}
{{- $group := first (.Files.Get "alerts.yaml" | fromYaml).groups }}
{{- $unknown := .Values.monitoring.prometheusRule.without | default list }}
{{- $rules := list }}
{{- range $group.rules }}
{{- if has .alert $unknown }}
{{- $unknown = without $unknown .alert }}
{{- else }}
{{- $rule := . }}
{{- with $.Values.monitoring.prometheusRule.runbookUrl }}
{{- $_ := set $rule.annotations "runbook_url" (print . "#" (lower $rule.alert)) }}
{{- end }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (print "monitoring.prometheusRule.without names no alert of alerts.yaml: " (join ", " .)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  groups: {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}
