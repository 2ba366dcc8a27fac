# Generated from the operator's types by `klamm-operator crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topics.klamm.dev
spec:
  group: klamm.dev
  names:
    categories:
    - klamm
    kind: Topic
    plural: topics
    singular: topic
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .status.topicName
      name: Topic
      type: string
    - jsonPath: .status.partitions
      name: Partitions
      type: integer
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A topic of a KafkaCluster. Deleting this resource keeps the topic and its
          records, unless deletionPolicy is Delete.
        properties:
          spec:
            description: The topic to keep.
            properties:
              assignments:
                description: >-
                  For each partition in order, the ids of its brokers, the preferred leader
                  first. Rebalancing leaves such a topic alone. By default, the cluster places the
                  partitions.
                items:
                  items:
                    format: int32
                    maximum: 999.0
                    minimum: 0.0
                    type: integer
                  maxItems: 1000
                  minItems: 1
                  type: array
                  x-kubernetes-list-type: set
                maxItems: 10000
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: every partition must have the same number of replicas
                  rule: self.all(it, size(it) == size(self[0]))
              clusterRef:
                description: The cluster that holds the topic.
                properties:
                  name:
                    description: The name of a KafkaCluster.
                    maxLength: 40
                    minLength: 1
                    type: string
                  namespace:
                    description: >-
                      Its namespace; by default, this resource's. A cluster in another namespace must
                      list this one in `spec.allowedNamespaces`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: create another resource for the other cluster"
                  rule: self == oldSelf
              config:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: Topic settings under Kafka's names. Values are numbers, booleans or strings.
                maxProperties: 256
                type: object
              deletionPolicy:
                default: Retain
                description: With Delete, deleting this resource deletes the topic and its records.
                enum:
                - Retain
                - Delete
                type: string
              partitions:
                description: >-
                  The number of partitions. It can grow, and cannot shrink. By default, a new
                  topic gets the cluster's `num.partitions`.
                format: int32
                maximum: 200000.0
                minimum: 1.0
                nullable: true
                type: integer
              readableBy:
                description: Other namespaces whose Users may be allowed to read it; `*` means all.
                items:
                  type: string
                type: array
              replicas:
                description: >-
                  The replication factor. A change adds or removes replicas. By default, a new
                  topic gets the cluster's `default.replication.factor`.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                nullable: true
                type: integer
              topicName:
                description: >-
                  The topic's name, for one that Kubernetes forbids. By default, the name of this
                  resource. It cannot change.
                maxLength: 249
                nullable: true
                pattern: ^[a-zA-Z0-9._-]+$
                type: string
                x-kubernetes-validations:
                - message: this name is reserved
                  rule: "!(self in ['.', '..', '__consumer_offsets', '__transaction_state', '__cluster_metadata'])"
              writableBy:
                description: Other namespaces whose Users may be allowed to write it; `*` means all.
                items:
                  type: string
                type: array
            required:
            - clusterRef
            type: object
            x-kubernetes-validations:
            - message: "partitions cannot be lowered: Kafka has no way to remove a partition"
              rule: "!(has(self.partitions) || has(self.assignments)) || (has(self.partitions) ? self.partitions : size(self.assignments)) >= (has(oldSelf.partitions) ? oldSelf.partitions : has(oldSelf.assignments) ? size(oldSelf.assignments) : 0)"
            - message: assignments must have one entry for each of the partitions
              rule: "!has(self.assignments) || !has(self.partitions) || size(self.assignments) == self.partitions"
            - message: each entry of assignments must name as many brokers as replicas says
              rule: "!has(self.assignments) || !has(self.replicas) || self.assignments.all(it, size(it) == self.replicas)"
          status:
            default:
              observedGeneration: 0
            description: What the operator last saw of the topic.
            nullable: true
            properties:
              conditions:
                description: "`Ready` is true only while the spec is in effect; otherwise its message says what to do."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              inheritedConfig:
                description: >-
                  Settings that the topic had before this resource adopted it. They are left
                  alone until `spec.config` names them.
                items:
                  type: string
                type: array
              observedGeneration:
                default: 0
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              partitions:
                description: The number of partitions that the topic has.
                format: int32
                nullable: true
                type: integer
              replicas:
                description: The fewest replicas that any of its partitions has.
                format: int32
                nullable: true
                type: integer
              topicId:
                description: Kafka's id of the topic.
                nullable: true
                type: string
              topicName:
                description: The topic's name in Kafka.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Topic
        type: object
        x-kubernetes-validations:
        - message: a topic's name has at most 249 characters
          rule: has(self.spec.topicName) || size(self.metadata.name) <= 249
        - message: "topicName cannot change: Kafka has no way to rename a topic"
          rule: "(has(self.spec.topicName) ? self.spec.topicName : self.metadata.name) == (has(oldSelf.spec.topicName) ? oldSelf.spec.topicName : self.metadata.name)"
    served: true
    storage: true
    subresources:
      status: {}
