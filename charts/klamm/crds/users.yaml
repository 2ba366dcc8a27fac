# Generated from the operator's types by `klamm-operator crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: users.klamm.dev
spec:
  group: klamm.dev
  names:
    categories:
    - klamm
    kind: User
    plural: users
    singular: user
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .status.principal
      name: Principal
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
        description: >-
          A client of a KafkaCluster, with its credentials in a Secret of the same name.
          Deleting it revokes them.
        properties:
          spec:
            description: The client, and what it may do.
            properties:
              acls:
                description: All of its rights. Other ACLs of its principal are removed.
                items:
                  properties:
                    deny:
                      default: false
                      description: Whether it forbids them, whatever other rules allow.
                      type: boolean
                    host:
                      description: >-
                        The client's address as the broker sees it, or a range such as 10.0.0.0/8. By
                        default, any.
                      maxLength: 50
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: a host is an address, or a range such as 10.0.0.0/8
                        rule: self == '*' || isIP(self) || isCIDR(self)
                    name:
                      description: The resource's name, or * for all.
                      maxLength: 249
                      minLength: 1
                      nullable: true
                      type: string
                    operations:
                      description: Read, Write, Delete and Alter each allow Describe as well.
                      items:
                        enum:
                        - All
                        - Read
                        - Write
                        - Create
                        - Delete
                        - Alter
                        - Describe
                        - DescribeConfigs
                        - AlterConfigs
                        - IdempotentWrite
                        type: string
                      maxItems: 11
                      minItems: 1
                      type: array
                    prefix:
                      default: false
                      description: Whether it covers every name that starts with this one.
                      type: boolean
                    resource:
                      description: What the rule is about.
                      enum:
                      - Topic
                      - Group
                      - TransactionalId
                      - Cluster
                      type: string
                  required:
                  - operations
                  - resource
                  type: object
                  x-kubernetes-validations:
                  - message: a rule needs a name, unless it is about the Cluster
                    rule: has(self.name) == (self.resource != 'Cluster')
                  - message: a prefix needs a name
                    rule: "!self.prefix || has(self.name)"
                maxItems: 1000
                type: array
              authentication:
                default: Scram
                description: A password, or a client certificate.
                enum:
                - Scram
                - Certificate
                type: string
              clusterRef:
                description: The cluster to let it into.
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
              listener:
                description: >-
                  The listener that the Secret points to. By default, the first with that
                  authentication.
                maxLength: 11
                minLength: 1
                nullable: true
                type: string
              mountPath:
                default: /etc/klamm
                description: >-
                  Where applications mount the Secret. librdkafka.properties names its files by
                  this path.
                maxLength: 1000
                pattern: ^/[-A-Za-z0-9._/]*$
                type: string
              quotas:
                description: Limits that all its connections to one broker share.
                properties:
                  consumerByteRate:
                    description: Bytes per second that it may fetch.
                    format: int64
                    maximum: 1000000000000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  producerByteRate:
                    description: Bytes per second that it may produce.
                    format: int64
                    maximum: 1000000000000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
            required:
            - clusterRef
            type: object
          status:
            default:
              observedGeneration: 0
            description: What the operator last saw of the user.
            nullable: true
            properties:
              certificateExpiry:
                description: When the certificate in the Secret expires. It is replaced halfway there.
                format: date-time
                nullable: true
                type: string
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
              observedGeneration:
                default: 0
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              principal:
                description: Its name in ACLs and in the brokers' logs.
                nullable: true
                type: string
              rotatedFor:
                description: The latest value of the annotation `klamm.dev/rotate`.
                nullable: true
                type: string
              rotations:
                default: 0
                description: How many rotations there have been.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: User
        type: object
        x-kubernetes-validations:
        - message: "a User's name has at most 63 letters, digits and dashes: a dot would pass it off as another namespace's"
          rule: self.metadata.name.matches('^[-a-z0-9]{1,63}$')
    served: true
    storage: true
    subresources:
      status: {}
