{{- $everywhere := .Values.operator.watchAllNamespaces }}
{{- $role := ternary "ClusterRole" "Role" $everywhere }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "klamm.operator" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "klamm.operatorLabels" . | nindent 4 }}
---
# What lives in no namespace: the nodes' zones and addresses, and Klamm's own definitions.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "klamm.globalName" . }}.global
  labels: {{- include "klamm.operatorLabels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - clustermetadata.klamm.dev
      - consumergroups.klamm.dev
      - kafkaclusters.klamm.dev
      - topics.klamm.dev
      - users.klamm.dev
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "klamm.globalName" . }}.global
  labels: {{- include "klamm.operatorLabels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "klamm.globalName" . }}.global
subjects:
  - kind: ServiceAccount
    name: {{ include "klamm.operator" . }}
    namespace: {{ .Release.Namespace | quote }}
---
# What the operator does in the namespaces that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ include "klamm.globalName" . }}
  {{- if not $everywhere }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "klamm.operatorLabels" . | nindent 4 }}
rules:
  - apiGroups: [klamm.dev]
    resources: [kafkaclusters, topics, consumergroups, users]
    verbs: [list, watch]
  - apiGroups: [klamm.dev]
    resources: [kafkaclusters/status, topics/status, consumergroups/status, users/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Why a StatefulSet cannot make a pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [patch]
  # Restarts are evictions. Only an outdated broker that does not serve is deleted.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # The finalizer of `deletionPolicy: Delete`, and a last look at the policy before data goes.
  - apiGroups: [klamm.dev]
    resources: [topics, consumergroups]
    verbs: [get, patch]
  # A cluster's objects. Their owner references delete them.
  - apiGroups: [""]
    resources: [configmaps, serviceaccounts, services]
    verbs: [get, list, watch, create, patch]
  # Those of an external listener that is removed, or of a broker that is.
  - apiGroups: [""]
    resources: [services]
    verbs: [delete]
  # Keys and passwords. They are read by name, and never listed.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, update]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch]
  # The brokers' rights: Kubernetes lets the operator grant only what it holds.
  - apiGroups: [klamm.dev]
    resources: [clustermetadata]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ include "klamm.globalName" . }}
  {{- if not $everywhere }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "klamm.operatorLabels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ include "klamm.globalName" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "klamm.operator" . }}
    namespace: {{ .Release.Namespace | quote }}
