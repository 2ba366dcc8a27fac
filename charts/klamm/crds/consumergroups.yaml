# Generated from the operator's types by `klamm-operator crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: consumergroups.klamm.dev
spec:
  group: klamm.dev
  names:
    categories:
    - klamm
    kind: ConsumerGroup
    plural: consumergroups
    singular: consumergroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.memberCount
      name: Members
      type: integer
    - jsonPath: .status.lag
      name: Lag
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Lagging")].status
      name: Lagging
      type: string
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
        description: Reports a consumer group's state, members and lag. Deleting it keeps the group.
        properties:
          spec:
            description: The group to report on.
            properties:
              clusterRef:
                description: The cluster that holds the group.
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
              groupId:
                description: The consumers' `group.id`. By default, the name of this resource.
                maxLength: 1024
                minLength: 1
                nullable: true
                type: string
              maxLag:
                description: "`Lagging` is true while the total lag is above this many records."
                format: int64
                minimum: 0.0
                nullable: true
                type: integer
              topics:
                description: >-
                  The topics whose lag counts. By default, those in which the group has committed
                  an offset.
                items:
                  pattern: ^[a-zA-Z0-9._-]{1,249}$
                  type: string
                maxItems: 1000
                type: array
            required:
            - clusterRef
            type: object
            x-kubernetes-validations:
            - message: "groupId cannot change: create another resource for the other group"
              rule: "has(self.groupId) ? has(oldSelf.groupId) && self.groupId == oldSelf.groupId : !has(oldSelf.groupId)"
          status:
            default:
              observedGeneration: 0
            description: >-
              The group as the brokers show it. What they cannot show is absent rather than
              stale.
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
              lag:
                description: >-
                  Records that the group has yet to commit, in all its topics. In a partition
                  with no commit, every retained record counts.
                format: int64
                nullable: true
                type: integer
              memberCount:
                description: The number of members.
                format: int64
                nullable: true
                type: integer
              members:
                description: "The members, by id: the first 100."
                items:
                  properties:
                    clientId:
                      description: Its `client.id`.
                      type: string
                    host:
                      description: The address that it connects from.
                      type: string
                    instanceId:
                      description: Its `group.instance.id`, if it is a static member.
                      nullable: true
                      type: string
                    memberId:
                      description: The id that the coordinator gave it.
                      type: string
                  required:
                  - clientId
                  - host
                  - memberId
                  type: object
                type: array
              observedGeneration:
                default: 0
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              state:
                description: >-
                  Kafka's state of the group, such as Stable or Empty; NotFound before any
                  consumer has joined or committed.
                nullable: true
                type: string
              topics:
                description: "The lag in each topic, by name: the 100 that lag most."
                items:
                  properties:
                    lag:
                      description: Records that the group has yet to commit.
                      format: int64
                      type: integer
                    name:
                      description: The topic.
                      type: string
                    uncommittedPartitions:
                      description: How many partitions have no committed offset.
                      format: int32
                      type: integer
                  required:
                  - lag
                  - name
                  - uncommittedPartitions
                  type: object
                type: array
            type: object
        required:
        - spec
        title: ConsumerGroup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
