title: Request path
variables: [namespace, cluster, pod, request]
stats:
  - title: Requests
    unit: reqps
    queries:
      all: sum(rate(kafka_network_requestmetrics_requests_total{CLUSTER,pod=~"$pod"}[$__rate_interval]))
  - title: Connections
    queries:
      all: sum(kafka_server_socket_server_metrics_connection_count{CLUSTER,pod=~"$pod"})
  - title: Produce, p99
    unit: s
    alarm: 1
    queries:
      p99: histogram_quantile(0.99, sum by (le) (rate(klamm_request_duration_seconds_bucket{CLUSTER,pod=~"$pod",request="Produce"}[$__rate_interval])))
graphs:
  - title: $request latency
    unit: s
    queries:
      p50: histogram_quantile(0.5, sum by (le) (rate(klamm_request_duration_seconds_bucket{CLUSTER,pod=~"$pod",request="$request"}[$__rate_interval])))
      p99: histogram_quantile(0.99, sum by (le) (rate(klamm_request_duration_seconds_bucket{CLUSTER,pod=~"$pod",request="$request"}[$__rate_interval])))
      p99.9: histogram_quantile(0.999, sum by (le) (rate(klamm_request_duration_seconds_bucket{CLUSTER,pod=~"$pod",request="$request"}[$__rate_interval])))
  - title: $request p99 by broker
    unit: s
    queries:
      "{{pod}}": histogram_quantile(0.99, sum by (le, pod) (rate(klamm_request_duration_seconds_bucket{CLUSTER,pod=~"$pod",request="$request"}[$__rate_interval])))
  - title: $request mean by stage
    help: The stage wait is for replicas in a Produce, and for records in a Fetch.
    unit: s
    queries:
      "{{stage}}": >-
        sum by (stage) (rate(klamm_request_stage_duration_seconds_sum{CLUSTER,pod=~"$pod",request="$request"}[$__rate_interval]))
        / sum by (stage) (rate(klamm_request_stage_duration_seconds_count{CLUSTER,pod=~"$pod",request="$request"}[$__rate_interval]))
  - title: $request p99 by stage
    unit: s
    queries:
      "{{stage}}": histogram_quantile(0.99, sum by (le, stage) (rate(klamm_request_stage_duration_seconds_bucket{CLUSTER,pod=~"$pod",request="$request"}[$__rate_interval])))
  - title: Requests by API
    unit: reqps
    queries:
      "{{request}}": sum by (request) (rate(kafka_network_requestmetrics_requests_total{CLUSTER,pod=~"$pod"}[$__rate_interval])) > 0
  - title: Idle threads
    unit: percentunit
    queries:
      "{{pod}} processors": kafka_network_socketserver_networkprocessoravgidle_percent{CLUSTER,pod=~"$pod"}
      "{{pod}} handlers": kafka_server_kafkarequesthandlerpool_requesthandleravgidle_percent{CLUSTER,pod=~"$pod"}
  - title: Queues
    queries:
      "{{pod}} requests": kafka_network_requestchannel_requestqueuesize{CLUSTER,pod=~"$pod"}
      "{{pod}} responses": kafka_network_requestchannel_responsequeuesize{CLUSTER,pod=~"$pod"}
  - title: Parked requests
    queries:
      "{{delayedOperation}}": sum by (delayedOperation) (kafka_server_delayedoperationpurgatory_purgatorysize{CLUSTER,pod=~"$pod"})
  - title: Connections by listener
    queries:
      "{{listener}}": sum by (listener) (kafka_server_socket_server_metrics_connection_count{CLUSTER,pod=~"$pod"})
  - title: Refused clients
    unit: ops
    queries:
      authentication: sum(rate(kafka_server_socket_server_metrics_failed_authentication_total{CLUSTER,pod=~"$pod"}[$__rate_interval]))
      ACLs: sum(rate(klamm_authorization_denials_total{CLUSTER,pod=~"$pod"}[$__rate_interval]))
