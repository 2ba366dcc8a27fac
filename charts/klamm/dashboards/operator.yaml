title: Operator
stats:
  - title: Leading replicas
    least: 1
    queries:
      leaders: sum(klamm_operator_leader)
  - title: Resources ready
    queries:
      ready: sum(klamm_operator_resources{ready="True"}) or 0 * sum(klamm_operator_leader)
  - title: Resources not ready
    alarm: 1
    queries:
      not ready: sum(klamm_operator_resources{ready!="True"}) or 0 * sum(klamm_operator_leader)
graphs:
  - title: Resources by their Ready reason
    queries:
      "{{kind}} {{reason}}": sum by (kind, reason) (klamm_operator_resources)
  - title: Passes
    unit: ops
    queries:
      "{{kind}} {{result}}": sum by (kind, result) (rate(klamm_operator_reconciliations_total[$__rate_interval]))
  - title: Duration of a pass, p99
    unit: s
    queries:
      "{{kind}}": histogram_quantile(0.99, sum by (le, kind) (rate(klamm_operator_reconciliation_duration_seconds_bucket[$__rate_interval])))
  - title: Writes to Kubernetes
    unit: ops
    queries:
      "{{kind}}": sum by (kind) (rate(klamm_operator_kubernetes_writes_total[$__rate_interval]))
  - title: CPU
    help: In cores.
    queries:
      "{{pod}}": rate(process_cpu_seconds_total{app_kubernetes_io_name="klamm-operator"}[$__rate_interval])
  - title: Memory
    unit: bytes
    queries:
      "{{pod}}": process_resident_memory_bytes{app_kubernetes_io_name="klamm-operator"}
