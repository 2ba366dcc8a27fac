{{- /*
Once the operator is gone, nothing would take the finalizer of `deletionPolicy: Delete` off a
resource, and deleting that resource or its namespace would hang. This job runs after the release
has been removed, so that no operator puts the finalizers back, and so it brings its own rights.
*/}}
{{- define "klamm.uninstallMetadata" -}}
labels: {{- include "klamm.releaseLabels" . | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}
{{- $everywhere := .Values.operator.watchAllNamespaces }}
{{- $role := ternary "ClusterRole" "Role" $everywhere }}
{{- $name := print .Release.Name "-uninstall" }}
{{- $globalName := print (include "klamm.globalName" .) ".uninstall" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "klamm.uninstallMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ $globalName }}
  {{- if not $everywhere }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  {{- include "klamm.uninstallMetadata" . | nindent 2 }}
rules:
  - apiGroups: [klamm.dev]
    resources: [topics, consumergroups]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ $globalName }}
  {{- if not $everywhere }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  {{- include "klamm.uninstallMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ $globalName }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "klamm.uninstallMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  # An image that cannot be pulled must not hold up the uninstall for long.
  activeDeadlineSeconds: 120
  template:
    spec:
      {{- include "klamm.operatorPod" . | trim | nindent 6 }}
      serviceAccountName: {{ $name }}
      restartPolicy: OnFailure
      containers:
        - name: remove-finalizers
          {{- include "klamm.operatorContainer" . | nindent 10 }}
          command: [/klamm-operator, remove-finalizers]
          {{- if not $everywhere }}
          args: ["--namespace={{ .Release.Namespace }}"]
          {{- end }}
