# Where Klamm answers otherwise than Apache Kafka, on purpose. Either it lacks the feature, or the
# reason says why its answer is better. `difference` and `reason` are written for users.
#
# Each of `matches` covers what the suite reports for an `api`, and optionally only for a `case`, a
# `field`, or a value from `kafka` or `klamm`. `*` is any text, and `(a|b)` is either. One that
# matches nothing fails the suite.

- difference: There are no transactions. A transactional id or batch gets `INVALID_REQUEST` or `INVALID_RECORD`.
  reason: Not implemented.
  matches:
    - {api: ApiVersions, field: "api_keys[(*Txn*|*Transactions)]", klamm: absent}
    - {api: ApiVersions, field: "*_features[transaction.version]", klamm: absent}
    - {api: (InitProducerId|FindCoordinator|Produce), case: "a transaction( without *|al id|)"}
    - {api: "*", field: "*[__transaction_state]", klamm: absent}

- difference: The APIs for SASL, ACLs, delegation tokens, quotas and client telemetry are not advertised.
  reason: Not implemented.
  matches:
    - {api: ApiVersions, field: "api_keys[(Sasl*|*Acls|*Token|*Credentials|*Quotas)]", klamm: absent}
    - {api: "*Configs", case: client metrics}

- difference: There are no share groups or streams groups.
  reason: Not implemented.
  matches:
    - {api: ApiVersions, field: "api_keys[(*Share*|Streams*)]", klamm: absent}
    - {api: ApiVersions, field: "*_features[(share|streams).version]", klamm: absent}
    - {api: IncrementalAlterConfigs, case: a share group's key}

- difference: The APIs of the KRaft quorum are not advertised.
  reason: Klamm keeps its metadata in Kubernetes or in a directory, and has no quorum.
  matches:
    - {api: ApiVersions, field: "api_keys[(*RaftVoter|DescribeQuorum|UnregisterController)]", klamm: absent}
    - {api: ApiVersions, field: "*_features[kraft.version]", klamm: absent}

- difference: An error may carry a message where Kafka's has none.
  reason: It tells the user what to change.
  matches:
    - {api: "*", field: "*error_message", kafka: "null", klamm: <text>}

- difference: Bad input that makes Kafka fail with `UNKNOWN_SERVER_ERROR` gets an answer that fits it.
  reason: Clients cannot tell Kafka's answer from a fault of the broker.
  matches:
    - {api: "*", field: "*error_code", kafka: UNKNOWN_SERVER_ERROR, klamm: (INVALID_*|UNSUPPORTED_*)}

- difference: A batch behind a gap in its producer's sequences first gets one `NOT_ENOUGH_REPLICAS`, if an earlier batch may have been refused or lost.
  reason: The client then sends its oldest batch again. Kafka may store the batches out of order.
  matches:
    - {api: Produce, case: a gap at a new leader}

- difference: A retried batch gets no `log_append_time_ms` in a topic with `CreateTime`.
  reason: Kafka returns the batch's newest timestamp, which clients then report for all its records.
  matches:
    - {api: Produce, case: "*retry*", field: "*.log_append_time_ms", klamm: "-1"}

- difference: A batch is refused if it has an offset gap, a producer without an epoch, or bytes after its end.
  reason: No client sends these. Kafka stores them, or drops the extra bytes without a word.
  matches:
    - {api: Produce, case: (a gap in the records' offsets|a producer without an epoch|part of a second batch)}

- difference: A fetch response ends with a whole batch.
  reason: Kafka fills the size limit with part of the next one, which clients throw away.
  matches:
    - {api: Fetch, field: "*.partial_bytes", klamm: "0"}

- difference: A topic that Metadata creates is in the same response.
  reason: Kafka answers `UNKNOWN_TOPIC_OR_PARTITION` first, which costs the client a backoff.
  matches:
    - {api: Metadata, case: "an unknown topic, creation allowed: true"}
