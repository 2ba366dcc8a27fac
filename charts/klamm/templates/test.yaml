{{- if .Values.cluster.create }}
# For `helm test`.
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    # The brokers' NetworkPolicy admits it by this. Without the release's labels, nothing takes it for the operator.
    app.kubernetes.io/name: klamm-operator
  annotations:
    helm.sh/hook: test
spec:
  {{- include "klamm.operatorPod" . | trim | nindent 2 }}
  serviceAccountName: {{ include "klamm.operator" . }}
  restartPolicy: Never
  containers:
    - name: probe
      {{- include "klamm.operatorContainer" . | nindent 6 }}
      command: [/klamm-operator, probe, {{ .Values.cluster.name | quote }}]
{{- end }}
