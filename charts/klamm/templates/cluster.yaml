{{- if .Values.cluster.create }}
apiVersion: klamm.dev/v1
kind: KafkaCluster
metadata:
  name: {{ .Values.cluster.name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "klamm.releaseLabels" . | nindent 4 }}
{{- $pod := deepCopy (.Values.cluster.pod | default dict) }}
{{- with $pod.imagePullSecrets | default .Values.image.pullSecrets }}
{{- $_ := set $pod "imagePullSecrets" . }}
{{- end }}
{{- /* Or a Prometheus that also follows annotations would count everything twice. */}}
{{- $scraping := dict }}
{{- if include "klamm.makes" (list . "PodMonitor") }}
{{- $scraping = dict "prometheus.io/scrape" "false" }}
{{- end }}
{{- range $key, $own := dict "annotations" $scraping "labels" dict }}
{{- with include "klamm.strings" (list $own (get $pod $key | default dict)) | fromYaml }}
{{- $_ := set $pod $key . }}
{{- end }}
{{- end }}
{{- $spec := omit .Values.cluster "create" "name" "image" "storage" "config" }}
{{- $_ := set $spec "pod" $pod }}
spec:
  image: {{ .Values.cluster.image | default (include "klamm.image" .) | quote }}
  storage:
    size: {{ .Values.cluster.storage.size | quote }}
    {{- with .Values.cluster.storage.className }}
    className: {{ quote . }}
    {{- end }}
  {{- with .Values.cluster.config }}
  config: {{- include "klamm.flatConfig" (dict "prefix" "" "config" .) | trim | nindent 4 }}
  {{- end }}
  {{- /* Only what is set: during an upgrade, the definition may not know a newer field yet. */}}
  {{- range $key, $value := $spec }}
  {{- if not (has (toJson $value) (list "null" "{}" "[]" `""`)) }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- end }}
