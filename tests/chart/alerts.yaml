# For `promtool test rules`. Each alert is quiet just before it is due, then fires, and never for the cluster `fine`.
rule_files: [../../charts/klamm/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: KlammClusterDown
    interval: 1m
    input_series:
      - series: up{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",app_kubernetes_io_name="klamm-broker"}
        values: "1x9 0x60"
      - series: up{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",app_kubernetes_io_name="klamm-broker"}
        values: "0x70"
      - series: up{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-1",app_kubernetes_io_name="klamm-broker"}
        values: "1x70"
    alert_rule_test:
      - {alertname: KlammClusterDown, eval_time: 11m}
      - alertname: KlammClusterDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, klamm_dev_cluster: main}
            exp_annotations:
              summary: "No broker of shop/main answers scrapes."
              runbook: docs/runbook.md#klammclusterdown
  - name: KlammNoBrokerReady
    interval: 1m
    input_series:
      - series: klamm_operator_ready_brokers{namespace="klamm",resource_namespace="shop",resource_name="main"}
        values: "3x9 0x60"
      - series: klamm_operator_ready_brokers{namespace="klamm",resource_namespace="shop",resource_name="fine"}
        values: "0 0 1x60"
    alert_rule_test:
      - {alertname: KlammNoBrokerReady, eval_time: 14m}
      - alertname: KlammNoBrokerReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, resource_namespace: shop, resource_name: main}
            exp_annotations:
              summary: "No pod of shop/main is ready."
              runbook: docs/runbook.md#klammnobrokerready
  - name: KlammNoController
    interval: 1m
    input_series:
      - series: kafka_controller_kafkacontroller_activecontrollercount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "1x9 0x60"
      - series: kafka_controller_kafkacontroller_activecontrollercount{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "1x70"
      - series: kafka_controller_kafkacontroller_activecontrollercount{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-1"}
        values: "0x70"
    alert_rule_test:
      - {alertname: KlammNoController, eval_time: 11m}
      - alertname: KlammNoController
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, klamm_dev_cluster: main}
            exp_annotations:
              summary: "shop/main has 0 active controllers, and needs one."
              runbook: docs/runbook.md#klammnocontroller
  - name: KlammBrokerDown
    interval: 1m
    input_series:
      - series: kafka_controller_kafkacontroller_fencedbrokercount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "0x9 1x60"
      - series: kafka_controller_kafkacontroller_fencedbrokercount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-1"}
        values: "0x70"
      - series: kafka_controller_kafkacontroller_fencedbrokercount{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "0x9 1 0x60"
    alert_rule_test:
      - {alertname: KlammBrokerDown, eval_time: 11m}
      - alertname: KlammBrokerDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main}
            exp_annotations:
              summary: "Brokers of shop/main that do not serve: 1."
              runbook: docs/runbook.md#klammbrokerdown
  - name: KlammPartitionsOffline
    interval: 1m
    input_series:
      - series: kafka_controller_kafkacontroller_offlinepartitionscount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "0x9 2x60"
      - series: kafka_controller_kafkacontroller_offlinepartitionscount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-1"}
        values: "0x70"
      - series: kafka_controller_kafkacontroller_offlinepartitionscount{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "0x9 1 0x60"
    alert_rule_test:
      - {alertname: KlammPartitionsOffline, eval_time: 10m}
      - alertname: KlammPartitionsOffline
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, klamm_dev_cluster: main}
            exp_annotations:
              summary: "Partitions of shop/main without a leader: 2."
              runbook: docs/runbook.md#klammpartitionsoffline
  - name: KlammPartitionsUnderMinIsr
    interval: 1m
    input_series:
      - series: kafka_server_replicamanager_underminisrpartitioncount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "0x9 2x60"
      - series: kafka_server_replicamanager_underminisrpartitioncount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-1"}
        values: "0x70"
      - series: kafka_server_replicamanager_underminisrpartitioncount{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "0x9 1 0x60"
    alert_rule_test:
      - {alertname: KlammPartitionsUnderMinIsr, eval_time: 10m}
      - alertname: KlammPartitionsUnderMinIsr
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, klamm_dev_cluster: main}
            exp_annotations:
              summary: "Partitions of shop/main that refuse writes with acks=all: 2."
              runbook: docs/runbook.md#klammpartitionsunderminisr
  - name: KlammPartitionsUnderReplicated
    interval: 1m
    input_series:
      - series: kafka_server_replicamanager_underreplicatedpartitions{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "0x9 2x60"
      - series: kafka_server_replicamanager_underreplicatedpartitions{namespace="shop",klamm_dev_cluster="main",pod="main-broker-1"}
        values: "0x70"
      - series: kafka_server_replicamanager_underreplicatedpartitions{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "0x9 1 0x60"
    alert_rule_test:
      - {alertname: KlammPartitionsUnderReplicated, eval_time: 14m}
      - alertname: KlammPartitionsUnderReplicated
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main}
            exp_annotations:
              summary: "Partitions of shop/main with a replica out of sync: 2."
              runbook: docs/runbook.md#klammpartitionsunderreplicated
  - name: KlammDiskFull
    interval: 1m
    input_series:
      - series: klamm_disk_full{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "0x9 1x60"
      - series: klamm_disk_full{namespace="shop",klamm_dev_cluster="main",pod="main-broker-1"}
        values: "0x70"
      - series: klamm_disk_full{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "0x9 1 0x60"
    alert_rule_test:
      - {alertname: KlammDiskFull, eval_time: 10m}
      - alertname: KlammDiskFull
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, klamm_dev_cluster: main, pod: main-broker-0}
            exp_annotations:
              summary: "shop/main-broker-0 refuses records, since its disk is full."
              runbook: docs/runbook.md#klammdiskfull
  - name: KlammDiskFillingUp
    interval: 1m
    input_series:
      - series: klamm_log_dir_free_bytes{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "490-10x40"
      - series: klamm_log_dir_capacity_bytes{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "1000x40"
      - series: klamm_log_dir_free_bytes{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "200x40"
      - series: klamm_log_dir_capacity_bytes{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "1000x40"
    alert_rule_test:
      - {alertname: KlammDiskFillingUp, eval_time: 24m}
      - alertname: KlammDiskFillingUp
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main, pod: main-broker-0}
            exp_annotations:
              summary: "The disk of shop/main-broker-0 is nearly full, or will be within six hours."
              runbook: docs/runbook.md#klammdiskfillingup
  - name: KlammStorageFailed
    interval: 1m
    input_series:
      - series: kafka_server_replicamanager_offlinereplicacount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "0x9 2x60"
      - series: kafka_server_replicamanager_offlinereplicacount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-1"}
        values: "0x70"
      - series: kafka_server_replicamanager_offlinereplicacount{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "0x9 1 0x60"
      - series: kafka_log_logmanager_offlinelogdirectorycount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "0x70"
      - series: kafka_log_logmanager_offlinelogdirectorycount{namespace="shop",klamm_dev_cluster="main",pod="main-broker-1"}
        values: "0x70"
      - series: kafka_log_logmanager_offlinelogdirectorycount{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "0x70"
    alert_rule_test:
      - {alertname: KlammStorageFailed, eval_time: 10m}
      - alertname: KlammStorageFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, klamm_dev_cluster: main, pod: main-broker-0}
            exp_annotations:
              summary: "shop/main-broker-0 cannot open some of its logs."
              runbook: docs/runbook.md#klammstoragefailed
  - name: KlammMetadataStoreUnreachable
    interval: 1m
    input_series:
      - series: klamm_metadata_store_reachable{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "1x9 0x60"
      - series: klamm_metadata_store_failures_total{namespace="shop",klamm_dev_cluster="main",pod="main-broker-1"}
        values: "0x9 5+5x60"
      - series: klamm_metadata_store_reachable{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "1x9 0 1x60"
      - series: klamm_metadata_store_failures_total{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "0x9 1x60"
    alert_rule_test:
      - {alertname: KlammMetadataStoreUnreachable, eval_time: 12m}
      - alertname: KlammMetadataStoreUnreachable
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main, pod: main-broker-0}
            exp_annotations:
              summary: "The calls of shop/main-broker-0 to the Kubernetes API fail."
              runbook: docs/runbook.md#klammmetadatastoreunreachable
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main, pod: main-broker-1}
            exp_annotations:
              summary: "The calls of shop/main-broker-1 to the Kubernetes API fail."
              runbook: docs/runbook.md#klammmetadatastoreunreachable
  - name: KlammProduceSlow
    interval: 1m
    input_series:
      - series: klamm_request_duration_seconds_bucket{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",request="Produce",le="1"}
        values: "0+90x40"
      - series: klamm_request_duration_seconds_bucket{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",request="Produce",le="2.5"}
        values: "0+100x40"
      - series: klamm_request_duration_seconds_bucket{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",request="Produce",le="+Inf"}
        values: "0+100x40"
      - series: klamm_request_duration_seconds_bucket{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",request="Produce",le="1"}
        values: "0+100x40"
      - series: klamm_request_duration_seconds_bucket{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",request="Produce",le="2.5"}
        values: "0+100x40"
      - series: klamm_request_duration_seconds_bucket{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",request="Produce",le="+Inf"}
        values: "0+100x40"
      - series: klamm_request_duration_seconds_bucket{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",request="FetchConsumer",le="1"}
        values: "0x40"
      - series: klamm_request_duration_seconds_bucket{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",request="FetchConsumer",le="2.5"}
        values: "0+100x40"
      - series: klamm_request_duration_seconds_bucket{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",request="FetchConsumer",le="+Inf"}
        values: "0+100x40"
    alert_rule_test:
      - {alertname: KlammProduceSlow, eval_time: 10m}
      - alertname: KlammProduceSlow
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main, pod: main-broker-0}
            exp_annotations:
              summary: "Over one write in a hundred to shop/main-broker-0 takes more than a second."
              runbook: docs/runbook.md#klammproduceslow
  - name: KlammThreadsSaturated
    interval: 1m
    input_series:
      - series: kafka_network_socketserver_networkprocessoravgidle_percent{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "0.9x70"
      - series: kafka_network_socketserver_networkprocessoravgidle_percent{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "0.9x70"
      - series: kafka_server_kafkarequesthandlerpool_requesthandleravgidle_percent{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "0.9x9 0.05x60"
      - series: kafka_server_kafkarequesthandlerpool_requesthandleravgidle_percent{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "0.2x70"
    alert_rule_test:
      - {alertname: KlammThreadsSaturated, eval_time: 24m}
      - alertname: KlammThreadsSaturated
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main, pod: main-broker-0}
            exp_annotations:
              summary: "The processors or the handlers of shop/main-broker-0 are hardly ever idle."
              runbook: docs/runbook.md#klammthreadssaturated
  - name: KlammConsumerGroupStuck
    interval: 1m
    input_series:
      - series: klamm_consumergroup_oldest_unread_age_seconds{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",consumergroup="billing",topic="orders"}
        values: "0+60x12 stale 840+60x20"
      - series: kafka_consumergroup_current_offset_sum{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",consumergroup="billing",topic="orders"}
        values: "7x40"
      - series: kafka_consumergroup_members{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",consumergroup="billing"}
        values: "2x40"
      - series: klamm_consumergroup_oldest_unread_age_seconds{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",consumergroup="audit",topic="orders"}
        values: "0+60x40"
      - series: kafka_consumergroup_current_offset_sum{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",consumergroup="audit",topic="orders"}
        values: "7x40"
      - series: kafka_consumergroup_members{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",consumergroup="audit"}
        values: "0x40"
      - series: klamm_consumergroup_oldest_unread_age_seconds{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",consumergroup="billing",topic="orders"}
        values: "9000x40"
      - series: kafka_consumergroup_current_offset_sum{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",consumergroup="billing",topic="orders"}
        values: "7+1x40"
      - series: kafka_consumergroup_members{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",consumergroup="billing"}
        values: "2x40"
    alert_rule_test:
      - {alertname: KlammConsumerGroupStuck, eval_time: 15m}
      - alertname: KlammConsumerGroupStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main, consumergroup: billing, topic: orders}
            exp_annotations:
              summary: "The members of billing have records to read in orders, and commit nothing."
              runbook: docs/runbook.md#klammconsumergroupstuck
  - name: KlammConsumerGroupFallingBehind
    interval: 1m
    input_series:
      - series: klamm_consumergroup_lag_seconds{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",consumergroup="billing",topic="orders"}
        values: "0+30x40"
      - series: kafka_consumergroup_current_offset_sum{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",consumergroup="billing",topic="orders"}
        values: "7+1x40"
      - series: klamm_consumergroup_lag_seconds{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",consumergroup="billing",topic="orders"}
        values: "9000-30x40"
      - series: kafka_consumergroup_current_offset_sum{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",consumergroup="billing",topic="orders"}
        values: "7+1x40"
      - series: klamm_consumergroup_lag_seconds{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",consumergroup="audit",topic="orders"}
        values: "0+60x40"
      - series: kafka_consumergroup_current_offset_sum{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",consumergroup="audit",topic="orders"}
        values: "7x40"
    alert_rule_test:
      - {alertname: KlammConsumerGroupFallingBehind, eval_time: 25m}
      - alertname: KlammConsumerGroupFallingBehind
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main, consumergroup: billing, topic: orders}
            exp_annotations:
              summary: "billing is over five minutes behind in orders, and losing ground."
              runbook: docs/runbook.md#klammconsumergroupfallingbehind
  - name: KlammTransactionHanging
    interval: 1m
    input_series:
      - series: klamm_oldest_open_transaction_age_seconds{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0"}
        values: "0+60x40"
      - series: klamm_oldest_open_transaction_age_seconds{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0"}
        values: "900x40"
    alert_rule_test:
      - {alertname: KlammTransactionHanging, eval_time: 25m}
      - alertname: KlammTransactionHanging
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main, pod: main-broker-0}
            exp_annotations:
              summary: "A transaction has been open on shop/main-broker-0 for over twenty minutes."
              runbook: docs/runbook.md#klammtransactionhanging
  - name: KlammCertificateExpiring
    interval: 1m
    input_series:
      - series: klamm_certificate_expiry_timestamp_seconds{namespace="shop",klamm_dev_cluster="main",pod="main-broker-0",listener="SECURE"}
        values: "605370x40"
      - series: klamm_certificate_expiry_timestamp_seconds{namespace="shop",klamm_dev_cluster="fine",pod="fine-broker-0",listener="SECURE"}
        values: "2592000x40"
    alert_rule_test:
      - {alertname: KlammCertificateExpiring, eval_time: 24m}
      - alertname: KlammCertificateExpiring
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, klamm_dev_cluster: main, listener: SECURE}
            exp_annotations:
              summary: "A certificate of the listener SECURE of shop/main expires within a week."
              runbook: docs/runbook.md#klammcertificateexpiring
  - name: KlammOperatorDown
    interval: 1m
    input_series:
      - series: klamm_operator_leader{namespace="klamm",pod="a"}
        values: "1x9 0x60"
      - series: klamm_operator_leader{namespace="klamm",pod="b"}
        values: "0x70"
    alert_rule_test:
      - {alertname: KlammOperatorDown, eval_time: 19m}
      - alertname: KlammOperatorDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "No replica of the operator leads."
              runbook: docs/runbook.md#klammoperatordown
  - name: KlammResourceNotReady
    interval: 1m
    input_series:
      - series: klamm_operator_resources{namespace="klamm",kind="Topic",ready="False",reason="InvalidConfig"}
        values: "2x60"
      - series: klamm_operator_resources{namespace="klamm",kind="Topic",ready="True",reason="Ready"}
        values: "9x60"
      - series: klamm_operator_resources{namespace="klamm",kind="KafkaCluster",ready="False",reason="Rebalancing"}
        values: "1x60"
    alert_rule_test:
      - {alertname: KlammResourceNotReady, eval_time: 29m}
      - alertname: KlammResourceNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: klamm, kind: Topic, reason: InvalidConfig}
            exp_annotations:
              summary: "Resources of the kind Topic have not been ready for half an hour: InvalidConfig."
              runbook: docs/runbook.md#klammresourcenotready
