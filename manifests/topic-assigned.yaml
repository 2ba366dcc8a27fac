# A topic with a name that Kubernetes forbids, and with each partition's brokers spelt out.
# Deleting this resource deletes the topic and its records.
apiVersion: klamm.dev/v1
kind: Topic
metadata:
  name: price-cache
spec:
  clusterRef:
    name: main
  topicName: Price_Cache
  assignments:
    - [0, 1, 2]
    - [1, 2, 0]
  config:
    cleanup.policy: compact
  deletionPolicy: Delete
