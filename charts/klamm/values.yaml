# One image holds the operator and the broker.
image:
  repository: klamm
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # For the operator and the brokers, as in a pod: [{name: SECRET}].
  pullSecrets: []

operator:
  # One leads and the others stand by.
  replicas: 1
  # How long the others wait for a leader that has gone silent. At least 5.
  leaseSeconds: 15
  # false: serve the release's namespace alone, with no rights in any other.
  watchAllNamespaces: true
  # error, warn, info, debug or trace.
  logLevel: info
  # text or json.
  logFormat: text
  resources:
    requests:
      cpu: 20m
      memory: 64Mi
  # Each as in a pod.
  pod:
    labels: {}
    annotations: {}
    affinity: {}
    nodeSelector: {}
    tolerations: []
    topologySpreadConstraints: []
    priorityClassName: ""

# A KafkaCluster in the release's namespace. Every key but `create` and `name` is a field of its
# spec, also those not listed here; docs/operations.md describes them.
cluster:
  create: true
  name: main
  replicas: 3
  # By default, the operator's image. Set it to upgrade the operator alone.
  image: ""
  storage:
    size: 10Gi
    # By default, the Kubernetes cluster's default StorageClass.
    className: ""
  resources: {}
  # Broker settings under Kafka's names, such as `log.retention.hours: 72`.
  config: {}
  # The keys of operator.pod, and imagePullSecrets.
  pod: {}
  # By default, an open one on port 9092. docs/security.md describes them.
  listeners: []
  # Other namespaces whose Topics, ConsumerGroups and Users may use the cluster.
  allowedNamespaces: []

# docs/monitoring.md describes these.
monitoring:
  # Of the PodMonitor and the PrometheusRule, for a Prometheus that selects them by label.
  labels: {}
  podMonitor:
    # true, false, or auto: if Kubernetes knows the kind. Without it, pods ask for scrapes by annotation.
    enabled: auto
    # By default, Prometheus's own.
    interval: ""
  prometheusRule:
    # As above.
    enabled: auto
    # Names of alerts to leave out.
    without: []
    # Where you serve docs/runbook.md. With it, each alert links to its entry.
    runbookUrl: ""
  # ConfigMaps for Grafana's sidecar.
  dashboards:
    enabled: true
    # By default, the release's.
    namespace: ""
    labels:
      grafana_dashboard: "1"
    annotations: {}
