# kind create cluster --config install/kind.yaml
# Three zones, so that brokers spread as they would in production, and the tests of racks have some.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - {role: worker, labels: {topology.kubernetes.io/zone: zone1}}
  - {role: worker, labels: {topology.kubernetes.io/zone: zone2}}
  - {role: worker, labels: {topology.kubernetes.io/zone: zone3}}
