title: Consumer lag
variables: [namespace, cluster, group, topic]
stats:
  - title: Groups
    queries:
      groups: count(kafka_consumergroup_members{CLUSTER,consumergroup=~"$group"})
  - title: Lag
    queries:
      records: sum(kafka_consumergroup_lag_sum{CLUSTER,consumergroup=~"$group",topic=~"$topic"})
  - title: Longest lag
    unit: s
    alarm: 300
    queries:
      seconds: max(klamm_consumergroup_lag_seconds{CLUSTER,consumergroup=~"$group",topic=~"$topic"})
graphs:
  - title: Lag in records
    queries:
      "{{consumergroup}} in {{topic}}": topk(20, max by (consumergroup, topic) (kafka_consumergroup_lag_sum{CLUSTER,consumergroup=~"$group",topic=~"$topic"}))
  - title: Lag in seconds
    help: From the first unread record to the last.
    unit: s
    queries:
      "{{consumergroup}} in {{topic}}": topk(20, max by (consumergroup, topic) (klamm_consumergroup_lag_seconds{CLUSTER,consumergroup=~"$group",topic=~"$topic"}))
  - title: Age of the oldest unread record
    help: It also grows while a consumer is stuck on a quiet topic.
    unit: s
    queries:
      "{{consumergroup}} in {{topic}}": topk(20, max by (consumergroup, topic) (klamm_consumergroup_oldest_unread_age_seconds{CLUSTER,consumergroup=~"$group",topic=~"$topic"}))
  - title: Records committed
    unit: ops
    queries:
      "{{consumergroup}} in {{topic}}": topk(20, max by (consumergroup, topic) (deriv(kafka_consumergroup_current_offset_sum{CLUSTER,consumergroup=~"$group",topic=~"$topic"}[$__rate_interval])))
  - title: Partitions furthest behind
    help: Needs metrics.per.partition.enable.
    queries:
      "{{consumergroup}} in {{topic}}-{{partition}}": topk(20, max by (consumergroup, topic, partition) (kafka_consumergroup_lag{CLUSTER,consumergroup=~"$group",topic=~"$topic"}))
  - title: Members
    queries:
      "{{consumergroup}}": topk(20, max by (consumergroup) (kafka_consumergroup_members{CLUSTER,consumergroup=~"$group"}))
