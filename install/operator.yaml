# The operator, in the namespace klamm, for all namespaces. Apply the custom resource definitions first.
# Generated from the chart by install/render. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: klamm
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: klamm-operator
  namespace: "klamm"
  labels:
    app.kubernetes.io/name: klamm-operator
    app.kubernetes.io/instance: "klamm"
---
# What lives in no namespace: the nodes' zones and addresses, and Klamm's own definitions.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: klamm-operator.klamm.global
  labels:
    app.kubernetes.io/name: klamm-operator
    app.kubernetes.io/instance: "klamm"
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
# What the operator does in the namespaces that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: klamm-operator.klamm
  labels:
    app.kubernetes.io/name: klamm-operator
    app.kubernetes.io/instance: "klamm"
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
kind: ClusterRoleBinding
metadata:
  name: klamm-operator.klamm.global
  labels:
    app.kubernetes.io/name: klamm-operator
    app.kubernetes.io/instance: "klamm"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: klamm-operator.klamm.global
subjects:
  - kind: ServiceAccount
    name: klamm-operator
    namespace: "klamm"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: klamm-operator.klamm
  labels:
    app.kubernetes.io/name: klamm-operator
    app.kubernetes.io/instance: "klamm"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: klamm-operator.klamm
subjects:
  - kind: ServiceAccount
    name: klamm-operator
    namespace: "klamm"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: klamm-operator
  namespace: "klamm"
  labels:
    app.kubernetes.io/name: klamm-operator
    app.kubernetes.io/instance: "klamm"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: klamm-operator
      app.kubernetes.io/instance: "klamm"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: klamm
        app.kubernetes.io/name: klamm-operator
      annotations:
        prometheus.io/path: /metrics
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
    spec:
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: klamm-operator
      containers:
        - name: operator
          image: "klamm:0.1.0"
          imagePullPolicy: "IfNotPresent"
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          command: [/klamm-operator, run]
          args:
            - --http-listener=0.0.0.0:8080
            - --lease=klamm-operator
            - --lease-seconds=15
            - --identity=$(POD_NAME)
            - "--broker-image=klamm:0.1.0"
            - "--log-level=info"
            - "--log-format=text"
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 2
