# Where Klamm acts otherwise than Apache Kafka, on purpose. `difference` and `reason` are the rows
# of docs/compatibility.md, so differences that share a reason share an entry.
#
# Each of `matches` covers what the suite reports for an `api`, and optionally only for a `case`, a
# `field`, or a value from `kafka` or `klamm`. `*` is any text, and `(a|b)` is either. The first
# that fits counts, and one that matches nothing fails the suite. What takes a fault or much time
# to show has no match.

- difference: >-
    **Features.** What is [missing](#apis-not-served) is not advertised. A feature has one level, and
    cannot be switched off.
  reason: Klamm has no quorum, and no older behaviour to fall back on.
  matches:
    - {api: ApiVersions, field: "api_keys[*Token]", klamm: absent}
    - {api: "*Configs", case: client metrics}
    - {api: ApiVersions, field: "api_keys[(*Share*|Streams*)]", klamm: absent}
    - {api: ApiVersions, field: "*_features[(share|streams|kraft).version]", klamm: absent}
    - {api: DescribeConfigs, case: all of a group, field: "*.configs[(share|streams|errors).*]", klamm: absent}
    - {api: IncrementalAlterConfigs, case: a share group's key}
    - {api: ApiVersions, field: "api_keys[(*RaftVoter|DescribeQuorum|UnregisterController)]", klamm: absent}
    - {api: ApiVersions, field: "supported_features[*].min_version"}
    - {api: ApiVersions, field: "supported_features[(group|transaction|eligible.*).version]", kafka: absent}
    - {api: UpdateFeatures, case: validating a downgrade}

- difference: >-
    **Settings.** Brokers have [other settings and some other defaults](settings.md). One that Klamm
    would not honour is refused by name. Named values take any letter case.
  reason: Kafka stores broker settings that it does not know, and refuses `GZIP` for `gzip`.
  matches:
    - api: IncrementalAlterConfigs
      case: (compression.*.level|file.delete.delay.ms|local.retention.*|max.decompressed.*|preallocate|log.cleaner.threads|no.such)=*
      kafka: NONE
    - {api: IncrementalAlterConfigs, case: (*=Compact|*=GZIP|*=createtime)}
    - {api: DescribeConfigs, case: all of a broker, field: "results[0].configs[*]", klamm: absent}
    - {api: DescribeConfigs, case: all of a broker, field: "results[0].configs[*]", kafka: absent}
    - {api: DescribeConfigs, case: all of a broker, field: "results[0].configs[(*listeners|inter.broker.listener.name)].*value"}
    - api: DescribeConfigs
      case: all of a broker
      field: >-
        results[0].configs[(log.dir|broker.*.ms|leader.imbalance.*|offsets.topic.segment.bytes|
        queued.max.request.bytes|socket.*.buffer.bytes)].*
    - {api: DescribeConfigs, field: "*.configs[consumer.assignor.offload.enable]", klamm: absent}

- difference: >-
    **Live changes.** [Loggers](settings.md#log-levels) have Klamm's names. `config.providers` is not
    live. A listener from the file keeps its port.
  reason: >-
    Kafka's loggers are Java classes. A client must not read a broker's files through a provider,
    nor move a port that others dial.
  matches:
    - {api: DescribeConfigs, case: all of a broker, field: "results[0].configs[config.providers].*"}

- difference: >-
    **TLS and SASL settings** are read at the start, and certificates follow their files. They
    default to PEM, SCRAM and 16 KiB before a login. `super.users` is described.
  reason: Renewal needs no request, and Klamm has neither JKS nor Kerberos. Names are no secrets.
  matches:
    - {api: DescribeConfigs, case: all of a broker, field: "*[(ssl|sasl).*].read_only", klamm: "true"}
    - {api: DescribeConfigs, case: all of a broker, field: "*[(ssl|sasl).*].value", kafka: '"(JKS|GSSAPI|524288)"'}
    - {api: DescribeConfigs, case: all of a broker, field: "*.configs[super.users].*"}

- difference: >-
    **Requests that only brokers send** need `ClusterAction` and the inter-broker listener: a
    follower's Fetch, AddPartitionsToTxn from version 4, and a marker that commits. Such a Fetch is
    refused as a whole, not for each partition.
  reason: A broker's credentials, or an administrator's, must not let a client forge replication or a commit.
  matches:
    - {api: Fetch, case: "Fetch by a follower, as *", field: error_code, klamm: CLUSTER_AUTHORIZATION_FAILED}
    - {api: Fetch, case: "Fetch by a follower, as *", field: "responses[*]", klamm: absent}
    - api: (AddPartitionsToTxn|WriteTxnMarkers)
      case: "* by a broker*, as cluster-(All|Alter|ClusterAction)"
      klamm: (CLUSTER_AUTHORIZATION_FAILED|absent)

- difference: >-
    **An unknown SCRAM user** gets a challenge, and fails at the same step as a wrong password.
  reason: Kafka's earlier refusal tells anyone which users exist.
  matches:
    - {api: SaslAuthenticate, case: an unknown SCRAM user}

- difference: >-
    **Quotas** are byte rates, by user and client id. Any other is refused.
  reason: A quota that is stored and not enforced would mislead.
  matches:
    - {api: AlterClientQuotas, case: a quota on (request time|connections), klamm: (INVALID_REQUEST|<text>)}

- difference: >-
    **Internal topics** cannot gain partitions, and have a `delete.retention.ms` of their own. The
    offsets topic has segments of 8 MiB.
  reason: Groups would lose their offsets, and a loading coordinator its tombstones. The topic stays small.
  matches:
    - {api: CreatePartitions, case: validating the offsets topic}
    - {api: DescribeConfigs, case: all of the offsets topic, field: "*.configs[(segment.bytes|delete.retention.ms)].*"}
    - {api: DescribeConfigs, case: all of the transactions topic, field: "*.configs[delete.retention.ms].*"}

- difference: >-
    **Less asking again.** Metadata returns the topic that it creates, and CreateTopics waits even
    with a timeout of 0. A transaction's next request waits up to 250 ms for the last one's markers.
    A consumer whose partitions move heartbeats every 500 ms. Patterns, transaction timeouts and
    tombstones wait for no periodic scan.
  reason: Kafka's clients get there too, after an error or a pause.
  matches:
    - {api: Metadata, case: "an unknown topic, creation allowed: true"}
    - {api: Metadata, case: "auto-creation, as (*Create|All)", field: "topics[open-of-*].error_code", kafka: UNKNOWN_TOPIC_OR_PARTITION, klamm: NONE}
    - {api: Metadata, case: "auto-creation, as (*Create|All)", field: "topics[open-of-*].(topic_id|partitions[0])"}
    - {api: CreateTopics, case: no time to wait}
    - {api: ConsumerGroupHeartbeat, field: heartbeat_interval_ms, kafka: (5000|7000), klamm: "500"}
    - {api: ConsumerGroupHeartbeat, case: (the expression *|subscribing by expression), field: member_epoch, kafka: "1", klamm: "2"}
    - {api: ConsumerGroupHeartbeat, case: (subscribing by expression|the next heartbeat), field: assignment*}

- difference: >-
    **Retries go on** where Kafka's end in an error: a static consumer's join under its own member
    id, a request for a new epoch that reaches the next coordinator, a write that a marker overtook,
    and markers that one partition refuses.
  reason: A lost response or a race should not stop an application, or leave a transaction open.
  matches:
    - {api: ConsumerGroupHeartbeat, case: the old joins again}

- difference: >-
    **A fenced producer** gets `PRODUCER_FENCED` and changes nothing, whether it asks for a new epoch
    or ends a transaction. So does a commit that comes after its transaction's timeout.
  reason: >-
    Kafka aborts its successor's transaction, or reports its successor's commit as its own. Its
    answer to the late commit stops Kafka Streams (KAFKA-20785).
  matches:
    - {api: EndTxn, case: "(committing|aborted: commit in epoch -1)", kafka: INVALID_TXN_STATE, klamm: PRODUCER_FENCED}
    - {api: DescribeTransactions, case: "after *: fenced, in its successor's transaction"}
    - {api: EndTxn, case: "committed under the other protocol: * in epoch -1"}

- difference: >-
    **Produce** refuses a batch with an offset gap, bytes after its end, a producer without an epoch,
    or a transaction without a producer. A batch behind a gap in its sequences may first get
    `NOT_ENOUGH_REPLICAS`. A retry gets no `log_append_time_ms` under `CreateTime`.
  reason: Kafka stores such batches, may store them out of order, and reports a time that no broker stamped.
  matches:
    - {api: Produce, case: (a gap in the records' offsets|a producer without an epoch|part of a second batch)}
    - {api: Produce, case: (a transaction without a producer*|no producer id|no epoch)}
    - {api: Produce, case: a gap at a new leader}
    - {api: Produce, case: "*retry*", field: "*.log_append_time_ms", klamm: "-1"}

- difference: >-
    **Fetch** ends with a whole batch, and lists only the aborted transactions among its batches.
    After DeleteRecords, the largest timestamp is that of a record that is left, and an epoch ends
    where it did. A follower sends a consumer without a rack to the leader if it is out of range.
  reason: Clients discard the rest. Kafka may name an offset that is gone, or have a consumer reset on a laggard's word.
  matches:
    - {api: Fetch, field: "*.partial_bytes", klamm: "0"}
    - {api: Fetch, case: only the first batch, field: "*.aborted_transactions[a#2]", klamm: absent}
    - {api: ListOffsets, case: "up to (1|2|4|-1): the newest"}
    - {api: OffsetForLeaderEpoch, case: the end of a deleted epoch, field: "*.end_offset"}
    - {api: Fetch, case: "at the follower, past the end, without a rack"}

- difference: >-
    **Cleaning.** Retention stops at the last stable offset, and [compaction](storage.md#compaction)
    keeps tombstones and markers while a replica is out of sync.
  reason: In Kafka, a deleted record or an open transaction can live on in that replica.

- difference: >-
    **[Moves](administration.md#moving-partitions)** never end below `min.insync.replicas`.
    Cancelling or replacing one starts from the original replicas. Throttles count only replicas
    that are out of sync.
  reason: Kafka may drop the replicas that are in sync, wait for one that is no longer wanted, or starve a move.
  matches:
    - {api: (ListPartitionReassignments|DescribeTopicPartitions), case: "* after cancelling one, and turning one back"}
    - {api: ListPartitionReassignments, case: the moves after changing them, field: "*.removing_replicas"}

- difference: >-
    **[Groups](groups.md).** One that becomes classic always rebalances. An assignment that echoes a
    member's own data blocks no conversion. A commit to an empty group is kept for the full retention.
  reason: In Kafka, new partitions may go unnoticed, and offsets that were just reset may expire.

- difference: >-
    **Descriptions.** `LastKnownElr` lists only replicas that have crashed, and a group in
    `CompletingRebalance` shows no assignments.
  reason: Klamm elects by comparing logs, so it notes no last leader. The old assignments are void.
  matches:
    - {api: DescribeTopicPartitions, field: "*[lost].*.last_known_elr"}
    - {api: DescribeGroups, case: completing, field: "*.member_assignment", klamm: 'b""'}

- difference: >-
    **Regular expressions** are bounded by their compiled size instead of by 1,000 repeats, and
    cannot use Unicode classes such as `\pL`.
  reason: Those can take minutes to compile, and topic names are ASCII.
  matches:
    - {api: ConsumerGroupHeartbeat, case: 'the expression (*pL*|"a{1001}")'}

- difference: >-
    **Errors** have a message, and input that Kafka fails with `UNKNOWN_SERVER_ERROR` is served or
    gets a code that fits. A deleted topic in a fetch session, a marker at the wrong broker and a
    leader epoch below -1 are treated as a plain Fetch treats them. DescribeAcls refuses an unknown
    code as DeleteAcls does, and a refused DescribeUserScramCredentials names its users.
  reason: The user learns what to change, and one cause has one code.
  matches:
    - api: (Produce|FindCoordinator|CreatePartitions|AlterPartitionReassignments|*Configs|CreateAcls|DescribeClientQuotas|DescribeUser*)
      field: "*error_message"
      kafka: "null"
      klamm: <text>
    - {api: "*", field: "*error_code", kafka: UNKNOWN_SERVER_ERROR, klamm: (INVALID_*|UNSUPPORTED_*|UNKNOWN_MEMBER_ID)}
    - {api: DescribeAcls, case: describing an unknown (operation|pattern), klamm: "*(INVALID_REQUEST|<text>)*"}
    - {api: DescribeUserScramCredentials, field: "results[].user", kafka: '""'}
    - {api: Produce, case: an unknown codec, field: "*.log_start_offset"}
    - {api: (Fetch|ListOffsets), case: (isolation level 2|a negative size for each partition)}
    - {api: (Metadata|DescribeTopicPartitions), case: (neither id nor name|an empty name)}
    - {api: Fetch, case: (a deleted topic|a new topic of that name), field: "*.error_code", klamm: UNKNOWN_TOPIC_ID}
    - {api: Fetch, case: a new topic of that name, field: "*.aborted_transactions"}
    - {api: WriteTxnMarkers, case: a marker for another's partition, klamm: NOT_LEADER_OR_FOLLOWER}
    - {api: (ListOffsets|OffsetForLeaderEpoch), case: "*epoch -2*"}

- difference: >-
    **Order and repeats.** A response keeps its request's order, and a fetch session's partitions
    take turns in another. A name that comes twice is answered twice, but a group, a transaction or
    a resource's settings are described once.
  reason: Clients look entries up by name. A small request must not multiply a large answer.
  matches:
    - {api: (OffsetCommit|TxnOffsetCommit), field: "topics*.order"}
    - api: (Fetch|OffsetForLeaderEpoch|OffsetDelete|CreateTopics|CreatePartitions|DescribeTopicPartitions)
      case: "*, as *"
      field: (responses|results|topics).order
    - {api: CreateTopics, case: "a topic twice*", field: topics.order}
    - {api: Fetch, case: (an unknown topic first|forgetting *), field: "*.order"}
    - {api: Fetch, case: room for one batch, field: "*.records.batches[*]"}
    - {api: DescribeTopicPartitions, field: "*.isr_nodes", kafka: "[0, 1]", klamm: "[1, 0]"}
    - {api: (*Describe*|OffsetFetch), case: (*twice*|repeats), field: "*#2]", klamm: absent}
    - {api: (Produce|ListOffsets|OffsetCommit|*Topics|CreatePartitions), case: (*twice*|repeats), field: "*#2]", kafka: absent}
    - {api: (Produce|ListOffsets|OffsetCommit), case: (a topic twice*|repeats), field: "*[topic].*[1]", klamm: absent}
    - {api: DeleteTopics, case: "a topic by id, and by name"}
