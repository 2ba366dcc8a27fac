title: Cluster health
variables: [namespace, cluster]
stats:
  - title: Brokers serving
    least: 1
    queries:
      serving: sum(kafka_controller_kafkacontroller_activebrokercount{CLUSTER})
  - title: Brokers down
    alarm: 1
    queries:
      down: sum(kafka_controller_kafkacontroller_fencedbrokercount{CLUSTER})
  - title: Active controllers
    help: Without one, the brokers and offline partitions beside it are not counted.
    least: 1
    alarm: 2
    queries:
      controllers: sum(kafka_controller_kafkacontroller_activecontrollercount{CLUSTER})
  - title: Under-replicated
    help: Partitions with a replica out of sync.
    alarm: 1
    queries:
      partitions: sum(kafka_server_replicamanager_underreplicatedpartitions{CLUSTER})
  - title: Under minimum ISR
    help: Partitions that refuse writes with acks=all.
    alarm: 1
    queries:
      partitions: sum(kafka_server_replicamanager_underminisrpartitioncount{CLUSTER})
  - title: Offline
    help: Partitions without a leader.
    alarm: 1
    queries:
      partitions: sum(kafka_controller_kafkacontroller_offlinepartitionscount{CLUSTER})
graphs:
  - title: Traffic
    unit: binBps
    queries:
      in: sum(rate(kafka_server_brokertopicmetrics_bytesin_total{CLUSTER}[$__rate_interval]))
      out: sum(rate(kafka_server_brokertopicmetrics_bytesout_total{CLUSTER}[$__rate_interval]))
      replication: sum(rate(kafka_server_brokertopicmetrics_replicationbytesin_total{CLUSTER}[$__rate_interval]))
  - title: Replicas and leaders
    queries:
      "{{pod}} replicas": kafka_server_replicamanager_partitioncount{CLUSTER}
      "{{pod}} leaders": kafka_server_replicamanager_leadercount{CLUSTER}
  - title: Partitions at risk
    queries:
      under-replicated: sum(kafka_server_replicamanager_underreplicatedpartitions{CLUSTER})
      at minimum ISR: sum(kafka_server_replicamanager_atminisrpartitioncount{CLUSTER})
      under minimum ISR: sum(kafka_server_replicamanager_underminisrpartitioncount{CLUSTER})
      offline: sum(kafka_controller_kafkacontroller_offlinepartitionscount{CLUSTER})
  - title: ISR changes
    unit: ops
    queries:
      shrinks: sum(rate(kafka_server_replicamanager_isrshrinks_total{CLUSTER}[$__rate_interval]))
      expansions: sum(rate(kafka_server_replicamanager_isrexpands_total{CLUSTER}[$__rate_interval]))
  - title: Disk used
    unit: percentunit
    queries:
      "{{pod}}": 1 - klamm_log_dir_free_bytes{CLUSTER} / klamm_log_dir_capacity_bytes{CLUSTER}
  - title: Log size
    unit: bytes
    queries:
      "{{pod}}": sum by (pod) (klamm_topic_size_bytes{CLUSTER})
  - title: CPU
    help: In cores.
    queries:
      "{{pod}}": rate(process_cpu_seconds_total{CLUSTER}[$__rate_interval])
  - title: Memory
    help: Without the page cache.
    unit: bytes
    queries:
      "{{pod}}": process_resident_memory_bytes{CLUSTER}
  - title: Metadata store, p99
    unit: s
    queries:
      "{{operation}}": histogram_quantile(0.99, sum by (le, operation) (rate(klamm_metadata_store_request_duration_seconds_bucket{CLUSTER}[$__rate_interval])))
  - title: Metadata store reachable
    unit: bool
    queries:
      "{{pod}}": klamm_metadata_store_reachable{CLUSTER}
