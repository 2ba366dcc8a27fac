# Klamm's alerts, as a Prometheus rule file. They need the target labels that docs/monitoring.md lists.
groups:
  - name: klamm
    rules:
      - alert: KlammClusterDown
        expr: max by (namespace, klamm_dev_cluster) (up{app_kubernetes_io_name="klamm-broker"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No broker of {{ $labels.namespace }}/{{ $labels.klamm_dev_cluster }} answers scrapes."
          runbook: docs/runbook.md#klammclusterdown
      - alert: KlammNoBrokerReady
        expr: max by (resource_namespace, resource_name) (klamm_operator_ready_brokers) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No pod of {{ $labels.resource_namespace }}/{{ $labels.resource_name }} is ready."
          runbook: docs/runbook.md#klammnobrokerready
      - alert: KlammNoController
        expr: sum by (namespace, klamm_dev_cluster) (kafka_controller_kafkacontroller_activecontrollercount) != 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.klamm_dev_cluster }} has {{ $value }} active controllers, and needs one."
          runbook: docs/runbook.md#klammnocontroller
      - alert: KlammBrokerDown
        expr: max by (namespace, klamm_dev_cluster) (kafka_controller_kafkacontroller_fencedbrokercount) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Brokers of {{ $labels.namespace }}/{{ $labels.klamm_dev_cluster }} that do not serve: {{ $value }}."
          runbook: docs/runbook.md#klammbrokerdown
      - alert: KlammPartitionsOffline
        expr: max by (namespace, klamm_dev_cluster) (kafka_controller_kafkacontroller_offlinepartitionscount) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Partitions of {{ $labels.namespace }}/{{ $labels.klamm_dev_cluster }} without a leader: {{ $value }}."
          runbook: docs/runbook.md#klammpartitionsoffline
      - alert: KlammPartitionsUnderMinIsr
        expr: sum by (namespace, klamm_dev_cluster) (kafka_server_replicamanager_underminisrpartitioncount) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Partitions of {{ $labels.namespace }}/{{ $labels.klamm_dev_cluster }} that refuse writes with acks=all: {{ $value }}."
          runbook: docs/runbook.md#klammpartitionsunderminisr
      - alert: KlammPartitionsUnderReplicated
        expr: sum by (namespace, klamm_dev_cluster) (kafka_server_replicamanager_underreplicatedpartitions) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Partitions of {{ $labels.namespace }}/{{ $labels.klamm_dev_cluster }} with a replica out of sync: {{ $value }}."
          runbook: docs/runbook.md#klammpartitionsunderreplicated
      - alert: KlammDiskFull
        expr: max by (namespace, klamm_dev_cluster, pod) (klamm_disk_full) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} refuses records, since its disk is full."
          runbook: docs/runbook.md#klammdiskfull
      - alert: KlammDiskFillingUp
        expr: |
          max by (namespace, klamm_dev_cluster, pod) (
            (klamm_log_dir_free_bytes / klamm_log_dir_capacity_bytes < 0.1)
            or (
              klamm_log_dir_free_bytes / klamm_log_dir_capacity_bytes < 0.4
              and predict_linear(klamm_log_dir_free_bytes[1h], 6 * 3600) < 0
            )
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.namespace }}/{{ $labels.pod }} is nearly full, or will be within six hours."
          runbook: docs/runbook.md#klammdiskfillingup
      - alert: KlammStorageFailed
        expr: |
          max by (namespace, klamm_dev_cluster, pod) (
            kafka_server_replicamanager_offlinereplicacount + kafka_log_logmanager_offlinelogdirectorycount
          ) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} cannot open some of its logs."
          runbook: docs/runbook.md#klammstoragefailed
      - alert: KlammMetadataStoreUnreachable
        # A full store still answers reads, so the last call does not tell all.
        expr: |
          min by (namespace, klamm_dev_cluster, pod) (
            klamm_metadata_store_reachable == 0 or increase(klamm_metadata_store_failures_total[2m]) > 0
          )
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "The calls of {{ $labels.namespace }}/{{ $labels.pod }} to the Kubernetes API fail."
          runbook: docs/runbook.md#klammmetadatastoreunreachable
      - alert: KlammProduceSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, klamm_dev_cluster, pod, le) (
            rate(klamm_request_duration_seconds_bucket{request="Produce"}[5m])
          )) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over one write in a hundred to {{ $labels.namespace }}/{{ $labels.pod }} takes more than a second."
          runbook: docs/runbook.md#klammproduceslow
      - alert: KlammThreadsSaturated
        expr: |
          min by (namespace, klamm_dev_cluster, pod) (
            kafka_network_socketserver_networkprocessoravgidle_percent < 0.1
            or kafka_server_kafkarequesthandlerpool_requesthandleravgidle_percent < 0.1
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The processors or the handlers of {{ $labels.namespace }}/{{ $labels.pod }} are hardly ever idle."
          runbook: docs/runbook.md#klammthreadssaturated
      - alert: KlammConsumerGroupStuck
        expr: |
          max by (namespace, klamm_dev_cluster, consumergroup, topic) (
            last_over_time(klamm_consumergroup_oldest_unread_age_seconds[5m]) > 600
            and changes(kafka_consumergroup_current_offset_sum[10m]) == 0
            and ignoring (topic) kafka_consumergroup_members > 0
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The members of {{ $labels.consumergroup }} have records to read in {{ $labels.topic }}, and commit nothing."
          runbook: docs/runbook.md#klammconsumergroupstuck
      - alert: KlammConsumerGroupFallingBehind
        expr: |
          max by (namespace, klamm_dev_cluster, consumergroup, topic) (
            last_over_time(klamm_consumergroup_lag_seconds[5m]) > 300
            and deriv(klamm_consumergroup_lag_seconds[15m]) > 0
            and changes(kafka_consumergroup_current_offset_sum[15m]) > 0
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumergroup }} is over five minutes behind in {{ $labels.topic }}, and losing ground."
          runbook: docs/runbook.md#klammconsumergroupfallingbehind
      - alert: KlammTransactionHanging
        expr: max by (namespace, klamm_dev_cluster, pod) (klamm_oldest_open_transaction_age_seconds) > 1200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A transaction has been open on {{ $labels.namespace }}/{{ $labels.pod }} for over twenty minutes."
          runbook: docs/runbook.md#klammtransactionhanging
      - alert: KlammCertificateExpiring
        expr: min by (namespace, klamm_dev_cluster, listener) (klamm_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A certificate of the listener {{ $labels.listener }} of {{ $labels.namespace }}/{{ $labels.klamm_dev_cluster }} expires within a week."
          runbook: docs/runbook.md#klammcertificateexpiring
      - alert: KlammOperatorDown
        expr: absent(klamm_operator_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No replica of the operator leads."
          runbook: docs/runbook.md#klammoperatordown
      - alert: KlammResourceNotReady
        expr: |
          sum by (namespace, kind, reason) (
            klamm_operator_resources{ready!="True", reason!~"Paused|ClusterPaused|Rebalancing|RemovingBrokers|Rolling"}
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Resources of the kind {{ $labels.kind }} have not been ready for half an hour: {{ $labels.reason }}."
          runbook: docs/runbook.md#klammresourcenotready
