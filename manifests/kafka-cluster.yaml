# Three brokers. Clients in the same namespace connect to main-bootstrap:9092, or with a
# User's Secret to port 9093. Remove the first listener once no client needs it: it is open to all.
# The chart makes a cluster of this name unless it is installed with cluster.create=false.
apiVersion: klamm.dev/v1
kind: KafkaCluster
metadata:
  name: main
spec:
  replicas: 3
  listeners:
    - {name: client, port: 9092, tls: false, authentication: None}
    - {name: secure, port: 9093}
  storage:
    size: 10Gi
  config:
    log.retention.hours: 72
