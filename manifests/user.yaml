# A client with a password. Its Secret, billing, has all that the application needs to connect.
apiVersion: klamm.dev/v1
kind: User
metadata:
  name: billing
spec:
  clusterRef:
    name: main
  acls:
    - {resource: Topic, name: orders, operations: [Read]}
    - {resource: Group, name: billing, operations: [Read]}
  quotas:
    consumerByteRate: 10485760
