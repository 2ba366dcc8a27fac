# Where Klamm answers otherwise than Apache Kafka, on purpose: it lacks the feature, its answer is
# better, or no client can tell. `difference` and `reason` are rows of docs/compatibility.md.
#
# Each of `matches` covers what the suite reports for an `api`, and optionally only for a `case`, a
# `field`, or a value from `kafka` or `klamm`. `*` is any text, and `(a|b)` is either. The first
# that fits counts, and one that matches nothing fails the suite.

- difference: There are no SASL, ACLs, delegation tokens, quotas or client metrics.
  reason: Not implemented.
  matches:
    - {api: ApiVersions, field: "api_keys[(Sasl*|*Acls|*Token|*Credentials|*Quotas)]", klamm: absent}
    - {api: "*Configs", case: client metrics}

- difference: There are no share groups or streams groups.
  reason: Not implemented.
  matches:
    - {api: ApiVersions, field: "api_keys[(*Share*|Streams*)]", klamm: absent}
    - {api: ApiVersions, field: "*_features[(share|streams).version]", klamm: absent}
    - {api: DescribeConfigs, case: all of a group, field: "*.configs[(share|streams|errors).*]", klamm: absent}
    - {api: IncrementalAlterConfigs, case: a share group's key}

- difference: KRaft's APIs and features are missing, as is UnregisterBroker.
  reason: Klamm has no quorum. Unregistering is not implemented.
  matches:
    - {api: ApiVersions, field: "api_keys[(*RaftVoter|DescribeQuorum|Unregister*)]", klamm: absent}
    - {api: ApiVersions, field: "*_features[kraft.version]", klamm: absent}

- difference: A feature has one level, and cannot be switched off or downgraded.
  reason: Klamm has no older behaviour to fall back on.
  matches:
    - {api: ApiVersions, field: "supported_features[*].min_version"}
    - {api: ApiVersions, field: "supported_features[(group|eligible.*).version]", kafka: absent}
    - {api: UpdateFeatures, case: validating a downgrade}

- difference: There are no broker loggers.
  reason: They are Log4j's. `logging.level` sets what Klamm logs.
  matches:
    - {api: (DescribeConfigs|IncrementalAlterConfigs), case: (a broker's loggers|an unknown logger)}
    - {api: ListConfigResources, kafka: "*resource_type: 8}", klamm: absent}

- difference: A setting that Klamm would not honour is refused by name.
  reason: Kafka also stores broker settings that it does not know. See [Settings](settings.md).
  matches:
    - api: IncrementalAlterConfigs
      case: (compression.*.level|file.delete.delay.ms|local.retention.*|max.decompressed.*|preallocate|log.cleaner.threads|no.such)=*
      kafka: NONE

- difference: Brokers have other settings than Kafka's, and some other defaults.
  reason: See [Settings](settings.md).
  matches:
    - {api: DescribeConfigs, case: all of a broker, field: "results[0].configs[*]", klamm: absent}
    - {api: DescribeConfigs, case: all of a broker, field: "results[0].configs[*]", kafka: absent}
    - api: DescribeConfigs
      case: all of a broker
      field: >-
        results[0].configs[(*listeners|inter.broker.listener.name|listener.security.protocol.map|config.providers|log.dir|
        broker.id|broker.*.ms|leader.imbalance.*|offsets.topic.segment.bytes|queued.max.request.bytes|socket.*.buffer.bytes)].*
    - {api: DescribeConfigs, field: "*.configs[consumer.assignor.offload.enable]", klamm: absent}
    - {api: DescribeConfigs, field: "*.configs[default.replication.factor].config_type", kafka: "3", klamm: "4"}

- difference: A setting's synonyms leave out the broker settings in minutes and hours.
  reason: Kafka lists those only once a value in milliseconds hides them, when they have no effect.
  matches:
    - {api: DescribeConfigs, case: after *, field: "*.synonyms[log.retention.hours]", klamm: absent}

- difference: Named values of settings take any letter case, and values are kept in one spelling.
  reason: Kafka refuses `GZIP` for `gzip`, although its meaning is plain.
  matches:
    - {api: IncrementalAlterConfigs, case: (*=Compact|*=GZIP|*=createtime)}
    - {api: CreateTopics, field: "*.value", kafka: '" 5 "', klamm: '"5"'}

- difference: An error may have a message where Kafka's has none, and a success has none.
  reason: A message tells the user what to change.
  matches:
    - {api: "*", field: "*error_message", kafka: "null", klamm: <text>}
    - {api: (FindCoordinator|UpdateFeatures), case: (a group|an empty key|* keys|finding it|the level in force|a feature twice|an unknown kind of update), field: "*error_message"}

- difference: Input that makes Kafka fail with `UNKNOWN_SERVER_ERROR` is served, or gets an error that fits.
  reason: Kafka's answer looks like a fault of the broker.
  matches:
    - {api: "*", field: "*error_code", kafka: UNKNOWN_SERVER_ERROR, klamm: (INVALID_*|UNSUPPORTED_*|UNKNOWN_MEMBER_ID)}
    - {api: (Fetch|ListOffsets), case: (isolation level 2|a negative size for each partition)}
    - {api: (Metadata|DescribeTopicPartitions), case: (neither id nor name|an empty name)}

- difference: A batch behind a gap in its producer's sequences may first get one `NOT_ENOUGH_REPLICAS`.
  reason: The client then sends its oldest batch again. Kafka may store the batches out of order.
  matches:
    - {api: Produce, case: a gap at a new leader}

- difference: A retried batch gets no `log_append_time_ms` in a topic with `CreateTime`.
  reason: Kafka returns the batch's newest timestamp, although no broker stamped it.
  matches:
    - {api: Produce, case: "*retry*", field: "*.log_append_time_ms", klamm: "-1"}

- difference: A batch is refused if it has an offset gap, a producer without an epoch, or bytes after its end.
  reason: No producer should send these. Kafka stores them, or drops the extra bytes without a word.
  matches:
    - {api: Produce, case: (a gap in the records' offsets|a producer without an epoch|part of a second batch)}

- difference: A fetch response ends with a whole batch.
  reason: Kafka fills the size limit with part of the next one, which clients throw away.
  matches:
    - {api: Fetch, field: "*.partial_bytes", klamm: "0"}

- difference: A follower answers `NOT_LEADER_OR_FOLLOWER` if a consumer without a rack is out of its range.
  reason: The consumer would otherwise reset its offset on the word of a replica that is behind.
  matches:
    - {api: Fetch, case: "at the follower, past the end, without a rack"}

- difference: In a fetch session, the id of a deleted topic gets `UNKNOWN_TOPIC_ID`.
  reason: It is what both answer outside a session. Kafka has two other codes, which mean the same to clients.
  matches:
    - {api: Fetch, case: (a deleted topic|a new topic of that name), field: "*.error_code", klamm: UNKNOWN_TOPIC_ID}
    - {api: Fetch, case: a new topic of that name, field: "*.aborted_transactions"}

- difference: After DeleteRecords, the largest timestamp is that of a record that is left, and an epoch ends where it did.
  reason: Kafka may return an offset that cannot be fetched, and moves the epoch's end to the log's start.
  matches:
    - {api: ListOffsets, case: "up to (1|2|4|-1): the newest"}
    - {api: OffsetForLeaderEpoch, case: the end of a deleted epoch, field: "*.end_offset"}

- difference: A topic that Metadata creates is in the same response, and CreateTopics waits even with a timeout of 0.
  reason: Kafka answers with an error first, and the client has to ask again.
  matches:
    - {api: Metadata, case: "an unknown topic, creation allowed: true"}
    - {api: CreateTopics, case: no time to wait}

- difference: The offsets topic cannot gain partitions.
  reason: Groups would move to other partitions, and lose their offsets.
  matches:
    - {api: CreatePartitions, case: validating the offsets topic}

- difference: The offsets topic has segments of 8 MiB, and a `delete.retention.ms` of its own.
  reason: It stays small, and a cluster-wide setting cannot drop tombstones from under a coordinator that is loading.
  matches:
    - {api: DescribeConfigs, case: all of the offsets topic, field: "*.configs[(segment.bytes|delete.retention.ms)].*"}

- difference: A reassignment that replaces a waiting one starts again from the original replicas.
  reason: Kafka goes on waiting for a replica that is no longer wanted.
  matches:
    - {api: (ListPartitionReassignments|DescribeTopicPartitions), case: "* after cancelling one, and turning one back"}
    - {api: ListPartitionReassignments, case: the moves after changing them, field: "*.removing_replicas"}

- difference: "`LastKnownElr` lists only replicas that have crashed."
  reason: Kafka also notes the last leader there. Klamm elects by comparing logs instead.
  matches:
    - {api: DescribeTopicPartitions, field: "*[lost].*.last_known_elr"}

- difference: A consumer whose partitions are on the move gets a heartbeat interval of 500 ms, and a regular expression is resolved at once.
  reason: The group settles sooner.
  matches:
    - {api: ConsumerGroupHeartbeat, field: heartbeat_interval_ms, kafka: (5000|7000), klamm: "500"}
    - {api: ConsumerGroupHeartbeat, case: (the expression *|subscribing by expression), field: member_epoch, kafka: "1", klamm: "2"}
    - {api: ConsumerGroupHeartbeat, case: (subscribing by expression|the next heartbeat), field: assignment*}

- difference: In `CompletingRebalance`, DescribeGroups shows no assignments.
  reason: Kafka shows the last generation's, which are void by then.
  matches:
    - {api: DescribeGroups, case: completing, field: "*.member_assignment", klamm: 'b""'}

- difference: A subscription's regular expression cannot use Unicode classes such as `\pL`.
  reason: Topic names are ASCII, and such a pattern can take minutes to compile.
  matches:
    - {api: ConsumerGroupHeartbeat, case: "the expression *pL*"}

- difference: A static consumer may join again under its own member id.
  reason: Kafka answers the fatal `UNRELEASED_INSTANCE_ID`, even if only its response was lost.
  matches:
    - {api: ConsumerGroupHeartbeat, case: the old joins again}

- difference: Entries may come in another order, and a fetch session's partitions take turns in another.
  reason: Clients look entries up by name, and every partition gets its turn.
  matches:
    - {api: (Fetch|OffsetCommit|CreateTopics|DescribeTopicPartitions), field: "*.order"}
    - {api: Fetch, case: room for one batch, field: "*.records.batches[*]"}
    - {api: DescribeTopicPartitions, field: "*.isr_nodes", kafka: "[0, 1]", klamm: "[1, 0]"}

- difference: A request with repeated names, empty topics, senseless values or two faults at once may be echoed or refused otherwise.
  reason: No client depends on it, and each answer is true.
  matches:
    - {api: (Produce|ListOffsets|Offset*|*Topics|CreatePartitions|*Describe*), case: (*twice*|repeats), field: "*#2]"}
    - {api: (Produce|ListOffsets|OffsetCommit), case: (a topic twice*|repeats), field: "*[topic].*[1]", klamm: absent}
    - {api: (Produce|ListOffsets|OffsetCommit), case: no partitions, field: "*[topic]", kafka: absent}
    - {api: DeleteTopics, case: "a topic by id, and by name"}
    - {api: Metadata, case: "an id, then another's name", field: "topics[unknown]", kafka: absent}
    - {api: (ListOffsets|OffsetForLeaderEpoch), case: "*epoch -2*"}
    - {api: ElectLeaders, case: "type 9: no topics"}
    - {api: ConsumerGroupHeartbeat, case: 'the expression "a{1001}"'}
    - {api: Fetch, case: a broker that is no replica, field: "node_endpoints[0]"}
    - {api: Produce, case: (half a *|magic 0|magic 1|no bytes|two batches|an unknown codec), field: "*.log_start_offset"}
    - {api: OffsetCommit, field: "topics[unknown].*.error_code", klamm: NOT_COORDINATOR}
