{{- define "klamm.operator" -}}
{{ .Release.Name }}-operator
{{- end }}

{{/* Objects outside any namespace carry the release's, so that releases do not collide. */}}
{{- define "klamm.globalName" -}}
{{ include "klamm.operator" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "klamm.image" -}}
{{- if kindIs "float64" .Values.image.tag }}
{{- fail "image.tag was read as a number, which loses digits: put it in quotes" }}
{{- end -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "klamm.releaseLabels" -}}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "klamm.operatorLabels" -}}
app.kubernetes.io/name: klamm-operator
{{ include "klamm.releaseLabels" . }}
{{- end }}

{{/* `--set cluster.config.log.retention.hours=72` makes nested maps of a dotted name. */}}
{{- define "klamm.flatConfig" -}}
{{- range $key, $value := .config }}
{{- if kindIs "map" $value }}
{{- include "klamm.flatConfig" (dict "prefix" (print $.prefix $key ".") "config" $value) }}
{{- else }}
{{ print $.prefix $key | quote }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* The lines of a pod's spec that say where the operator runs and how it gets its image. */}}
{{- define "klamm.operatorScheduling" -}}
{{- $pod := merge (omit (.Values.operator.pod | default dict) "labels" "annotations") (dict "imagePullSecrets" .Values.image.pullSecrets) }}
{{- range $key, $value := $pod }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Merges maps of labels or annotations, the later winning. `--set` reads 1 and true as no strings. */}}
{{- define "klamm.strings" -}}
{{- $merged := dict }}
{{- range . }}
{{- range $key, $value := . }}
{{- $_ := set $merged $key (ternary $value (toJson $value) (kindIs "string" $value)) }}
{{- end }}
{{- end }}
{{- toYaml $merged }}
{{- end }}

{{/* "true" if the chart makes an object of this kind of the Prometheus operator's. Takes the context and the kind. */}}
{{- define "klamm.makes" -}}
{{- $root := first . }}
{{- $enabled := toString (get $root.Values.monitoring (untitle (last .))).enabled }}
{{- $isKnown := $root.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" (last .)) }}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") $isKnown) }}true{{ end }}
{{- end }}

{{/* The lines of a pod's spec that all pods of the operator's program share. */}}
{{- define "klamm.operatorPod" -}}
{{- with include "klamm.operatorScheduling" . | trim }}
{{ . }}
{{- end }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
{{- end }}

{{/* The same for their containers. */}}
{{- define "klamm.operatorContainer" -}}
image: {{ include "klamm.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
resources: {{- toYaml .Values.operator.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
