# Where Klamm answers otherwise than Apache Kafka, on purpose: it lacks the feature, its answer is
# better, or no client can tell. `difference` and `reason` are rows of docs/compatibility.md.
#
# Each of `matches` covers what the suite reports for an `api`, and optionally only for a `case`, a
# `field`, or a value from `kafka` or `klamm`. `*` is any text, and `(a|b)` is either. The first
# that fits counts, and one that matches nothing fails the suite.

- difference: There are no transactions.
  reason: Not implemented. Asking for a transaction's coordinator or producer id gets `INVALID_REQUEST`.
  matches:
    - {api: ApiVersions, field: "api_keys[(*Txn*|*Transactions)]", klamm: absent}
    - {api: ApiVersions, field: "*_features[transaction.version]", klamm: absent}
    - {api: (InitProducerId|FindCoordinator|Produce), case: "a transaction( without *|al id|)"}
    - {api: "*", field: "*[__transaction_state]", klamm: absent}

- difference: There are no SASL, ACLs, delegation tokens, quotas or client metrics.
  reason: Not implemented.
  matches:
    - {api: ApiVersions, field: "api_keys[(Sasl*|*Acls|*Token|*Credentials|*Quotas)]", klamm: absent}

- difference: There are no share groups or streams groups.
  reason: Not implemented.
  matches:
    - {api: ApiVersions, field: "api_keys[(*Share*|Streams*)]", klamm: absent}
    - {api: ApiVersions, field: "*_features[(share|streams).version]", klamm: absent}
    - {api: DescribeConfigs, case: all of a group, field: "*.configs[(share|streams|errors).*]", klamm: absent}
    - {api: IncrementalAlterConfigs, case: a share group's key}

- difference: KRaft's APIs and features are missing, as are UnregisterBroker and AlterReplicaLogDirs.
  reason: Klamm has no quorum. The last two are not implemented.
  matches:
    - {api: ApiVersions, field: "api_keys[(*RaftVoter|DescribeQuorum|Unregister*|AlterReplicaLogDirs)]", klamm: absent}
    - {api: ApiVersions, field: "*_features[kraft.version]", klamm: absent}

- difference: There are no broker loggers.
  reason: They are Log4j's. `logging.level` sets what Klamm logs.
  matches:
    - {api: (DescribeConfigs|IncrementalAlterConfigs), case: (a broker's loggers|an unknown logger)}
    - {api: ListConfigResources, kafka: "*resource_type: 8}", klamm: absent}

- difference: A setting that Klamm would not honour is refused by name.
  reason: Kafka also stores broker settings that it does not know. See [Settings](settings.md).
  matches:
    - api: IncrementalAlterConfigs
      case: (compression.*.level|file.delete.delay.ms|local.retention.*|max.decompressed.*|preallocate|no.such)=*
      kafka: NONE

- difference: Brokers have other settings than Kafka's, and some other defaults.
  reason: See [Settings](settings.md).
  matches:
    - {api: DescribeConfigs, case: all of a broker, field: "results[0].configs[*]", klamm: absent}
    - {api: DescribeConfigs, case: all of a broker, field: "results[0].configs[*]", kafka: absent}

- difference: An error may have a message where Kafka's has none, and a success has none.
  reason: A message tells the user what to change.
  matches:
    - {api: "*", field: "*error_message", kafka: "null", klamm: <text>}
    - {api: (FindCoordinator|UpdateFeatures), case: (a group|an empty key|* keys|finding it|the level in force|a feature twice|an unknown kind of update), field: "*error_message"}

- difference: Input that makes Kafka fail with `UNKNOWN_SERVER_ERROR` is served, or gets an error that fits.
  reason: Kafka's answer looks like a fault of the broker.
  matches:
    - {api: "*", field: "*error_code", kafka: UNKNOWN_SERVER_ERROR, klamm: (INVALID_*|UNSUPPORTED_*)}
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
  reason: It is malformed. Kafka stores it, or drops the extra bytes without a word.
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

- difference: The lookup of the largest timestamp leaves out deleted records.
  reason: Kafka may return an offset that cannot be fetched.
  matches:
    - {api: ListOffsets, case: "up to (1|2|4|-1): the newest"}

- difference: A topic that Metadata creates is in the same response.
  reason: Kafka answers `UNKNOWN_TOPIC_OR_PARTITION` first, which costs the client a backoff.
  matches:
    - {api: Metadata, case: "an unknown topic, creation allowed: true"}

- difference: Entries may come in another order, and a fetch session's partitions take turns in another.
  reason: Clients look entries up by name, and every partition gets its turn.
  matches:
    - {api: (Fetch|OffsetCommit|CreateTopics|DescribeTopicPartitions), field: "*.order"}
    - {api: Fetch, case: room for one batch, field: "*.records.batches[*]"}
    - {api: DescribeTopicPartitions, field: "*.isr_nodes", kafka: "[0, 1]", klamm: "[1, 0]"}

- difference: What a request names twice, or a topic that it names without partitions, may be echoed otherwise.
  reason: Clients send neither.
  matches:
    - {api: (Produce|ListOffsets|OffsetCommit|OffsetFetch|*Topics|CreatePartitions|DescribeConfigs), case: (*twice*|repeats), field: "*#2]"}
    - {api: (Produce|ListOffsets|OffsetCommit), case: (a topic twice*|repeats), field: "*[topic].*[1]", klamm: absent}
    - {api: (Produce|ListOffsets|OffsetCommit), case: no partitions, field: "*[topic]", kafka: absent}
    - {api: DeleteTopics, case: "a topic by id, and by name"}
