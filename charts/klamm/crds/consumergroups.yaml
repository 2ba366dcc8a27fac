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
    - jsonPath: .status.lagSeconds
      name: Seconds
      type: integer
    - jsonPath: .status.oldestUnreadTime
      name: Oldest
      type: date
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
        description: "A consumer group: reports its state, members and lag, and sets its offsets."
        properties:
          spec:
            description: The group, and where it should read.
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
              config:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: Group settings under Kafka's names. Values are numbers, booleans or strings.
                maxProperties: 256
                type: object
              deletionPolicy:
                default: Retain
                description: Whether deleting this resource deletes the group with its offsets and settings.
                enum:
                - Retain
                - Delete
                type: string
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
              reset:
                description: Moves the committed offsets once, as soon as the group has no members.
                nullable: true
                properties:
                  dryRun:
                    default: false
                    description: Only show in the status what the reset would do.
                    type: boolean
                  id:
                    description: >-
                      Names this reset. An id that was applied is not applied again, whatever else
                      changes.
                    maxLength: 64
                    minLength: 1
                    type: string
                  offsets:
                    description: The offset to read next, for each partition to move.
                    items:
                      properties:
                        offset:
                          description: The offset. One outside the log becomes the nearer end.
                          format: int64
                          minimum: 0.0
                          type: integer
                        partition:
                          description: The partition's number.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 0.0
                          type: integer
                        topic:
                          description: The topic.
                          pattern: ^[a-zA-Z0-9._-]{1,249}$
                          type: string
                      required:
                      - offset
                      - partition
                      - topic
                      type: object
                    maxItems: 1000
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - topic
                    - partition
                    x-kubernetes-list-type: map
                  shiftBy:
                    description: Records to skip in each partition or, if negative, to read again.
                    format: int64
                    nullable: true
                    type: integer
                  to:
                    description: earliest, latest, or a time such as 2026-01-31T08:00:00Z.
                    nullable: true
                    pattern: ^(earliest|latest|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d))$
                    type: string
                  topics:
                    description: The topics that `to` or `shiftBy` moves. By default, those whose lag counts.
                    items:
                      pattern: ^[a-zA-Z0-9._-]{1,249}$
                      type: string
                    maxItems: 1000
                    minItems: 1
                    type: array
                required:
                - id
                type: object
                x-kubernetes-validations:
                - message: give exactly one of to, shiftBy and offsets
                  rule: "[has(self.to), has(self.shiftBy), has(self.offsets)].exists_one(given, given)"
                - message: "offsets name their own topics: leave topics out"
                  rule: "!has(self.offsets) || !has(self.topics)"
              startFrom:
                description: "Where to start in partitions of `topics` that have no commit: earliest, latest, or a time such as 2026-01-31T08:00:00Z."
                nullable: true
                pattern: ^(earliest|latest|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d))$
                type: string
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
            - message: "startFrom needs topics: a group without commits has none of its own"
              rule: "!has(self.startFrom) || has(self.topics) && size(self.topics) > 0"
          status:
            default:
              observedGeneration: 0
            description: >-
              The group as the brokers show it. What they cannot show is absent rather than
              stale.
            nullable: true
            properties:
              appliedResets:
                description: The ids of the last 100 resets that were applied, oldest first.
                items:
                  type: string
                type: array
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
                  Records that the group has yet to commit. In a partition with no commit, every
                  retained record counts.
                format: int64
                nullable: true
                type: integer
              lagSeconds:
                description: >-
                  Seconds from the next unread record's timestamp to the newest record's, in the
                  partition where that is longest.
                format: int64
                nullable: true
                type: integer
              managedConfig:
                description: >-
                  The settings that this resource has made. One that leaves `spec.config` is
                  removed from the group.
                items:
                  type: string
                type: array
              memberCount:
                description: The number of members.
                format: int64
                nullable: true
                type: integer
              members:
                description: "The members, by id: at most the first 100."
                items:
                  properties:
                    assignment:
                      description: Its partitions, by topic. Left out when the members' lists grow too long.
                      items:
                        properties:
                          partitions:
                            description: The partitions' numbers.
                            items:
                              format: int32
                              type: integer
                            type: array
                          topic:
                            description: The topic.
                            type: string
                        required:
                        - partitions
                        - topic
                        type: object
                      type: array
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
                    partitionCount:
                      default: 0
                      description: How many partitions it holds.
                      format: int64
                      type: integer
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
              oldestUnreadTime:
                description: The timestamp of the next unread record, in the partition where that is oldest.
                format: date-time
                nullable: true
                type: string
              protocol:
                description: "The group protocol: classic or consumer."
                nullable: true
                type: string
              reset:
                description: The reset that is asked for, or else the last one that was applied.
                nullable: true
                properties:
                  id:
                    description: The reset's id.
                    type: string
                  offsets:
                    description: The first 500 of them.
                    items:
                      properties:
                        after:
                          description: The committed offset after it.
                          format: int64
                          type: integer
                        before:
                          description: The committed offset before the reset, if there was one.
                          format: int64
                          nullable: true
                          type: integer
                        partition:
                          description: The partition's number.
                          format: int32
                          type: integer
                        topic:
                          description: The topic.
                          type: string
                      required:
                      - after
                      - partition
                      - topic
                      type: object
                    type: array
                  partitionCount:
                    description: How many partitions it moves.
                    format: int64
                    nullable: true
                    type: integer
                  phase:
                    description: >-
                      DryRun; or Waiting, for what the Ready condition says, then Applying, then
                      Applied.
                    enum:
                    - DryRun
                    - Waiting
                    - Applying
                    - Applied
                    type: string
                required:
                - id
                - phase
                type: object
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
                      description: >-
                        Records that the group has yet to commit. In a partition with no commit, every
                        retained record counts.
                      format: int64
                      nullable: true
                      type: integer
                    lagSeconds:
                      description: >-
                        Seconds from the next unread record's timestamp to the newest record's, in the
                        partition where that is longest.
                      format: int64
                      nullable: true
                      type: integer
                    name:
                      description: The topic.
                      type: string
                    oldestUnreadTime:
                      description: The timestamp of the next unread record, in the partition where that is oldest.
                      format: date-time
                      nullable: true
                      type: string
                    uncommittedPartitions:
                      description: How many partitions have no committed offset.
                      format: int32
                      type: integer
                  required:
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
