title: Topics
variables: [namespace, cluster, topic]
stats:
  - title: Topics
    queries:
      topics: count(kafka_topic_partitions{CLUSTER,topic=~"$topic"})
  - title: Partitions
    queries:
      partitions: sum(kafka_topic_partitions{CLUSTER,topic=~"$topic"})
  - title: Size of all replicas
    unit: bytes
    queries:
      size: sum(klamm_topic_size_bytes{CLUSTER,topic=~"$topic"})
graphs:
  - title: Records in
    unit: ops
    queries:
      "{{topic}}": topk(20, sum by (topic) (rate(kafka_server_brokertopicmetrics_messagesin_total{CLUSTER,topic=~"$topic"}[$__rate_interval])))
  - title: Size
    unit: bytes
    queries:
      "{{topic}}": topk(20, sum by (topic) (klamm_topic_size_bytes{CLUSTER,topic=~"$topic"}))
  - title: Bytes in
    unit: binBps
    queries:
      "{{topic}}": topk(20, sum by (topic) (rate(kafka_server_brokertopicmetrics_bytesin_total{CLUSTER,topic=~"$topic"}[$__rate_interval])))
  - title: Bytes out
    unit: binBps
    queries:
      "{{topic}}": topk(20, sum by (topic) (rate(kafka_server_brokertopicmetrics_bytesout_total{CLUSTER,topic=~"$topic"}[$__rate_interval])))
  - title: Refused writes
    unit: ops
    queries:
      "{{topic}}": topk(20, sum by (topic) (rate(kafka_server_brokertopicmetrics_failedproducerequests_total{CLUSTER,topic=~"$topic"}[$__rate_interval])))
  - title: Refused reads
    unit: ops
    queries:
      "{{topic}}": topk(20, sum by (topic) (rate(kafka_server_brokertopicmetrics_failedfetchrequests_total{CLUSTER,topic=~"$topic"}[$__rate_interval])))
  - title: Busiest partitions
    help: Needs metrics.per.partition.enable.
    unit: ops
    queries:
      "{{topic}}-{{partition}}": topk(20, max by (topic, partition) (rate(kafka_topic_partition_current_offset{CLUSTER,topic=~"$topic"}[$__rate_interval])))
  - title: Under-replicated partitions
    help: Needs metrics.per.partition.enable.
    queries:
      "{{topic}}": topk(20, sum by (topic) (kafka_topic_partition_under_replicated_partition{CLUSTER,topic=~"$topic"}))
