//! A real Prometheus in a pod, which finds the namespace's pods by their annotations and evaluates
//! the chart's alerts.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};

use super::command::parse;
use super::resources::{BrokerPod, text};
use super::{Install, in_repository};

pub const MESSAGES_IN: &str = "kafka_server_brokertopicmetrics_messagesin_total";
const NAME: &str = "prometheus";

pub struct Prometheus<'a> {
    install: &'a Install,
}

impl<'a> Prometheus<'a> {
    pub fn start(install: &'a Install) -> Self {
        let account = format!("--serviceaccount={}:{NAME}", install.namespace);
        install.kubectl(&["create", "serviceaccount", NAME]);
        install.kubectl(&["create", "role", NAME, "--verb=list,watch", "--resource=pods"]);
        install.kubectl(&["create", "rolebinding", NAME, "--role", NAME, &account]);
        install.apply(&json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": NAME},
            "data": {"prometheus.yml": config(&install.namespace).to_string(), "alerts.yml": hasty_alerts()},
        }));
        let command =
            [NAME, "--config.file=/config/prometheus.yml", "--storage.tsdb.path=/tmp/data"];
        install.start_tool(NAME, Some(NAME), &command);
        Self { install }
    }

    /// Each series's labels and value.
    pub fn query(&self, expression: &str) -> Result<Vec<(Value, f64)>, String> {
        let query: String = expression.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let answer: Value =
            parse(&self.install.http_get(NAME, "9090", &format!("/api/v1/query?query={query}"))?);
        let sample = |it: &Value| (it["metric"].clone(), text(&it["value"][1]).parse().unwrap());
        Ok(answer["data"]["result"].as_array().unwrap().iter().map(sample).collect())
    }

    /// The sum of `expression` for each broker that has any of it.
    pub fn by_broker(&self, expression: &str) -> Result<BTreeMap<i32, f64>, String> {
        let sums = self.query(&format!("sum by (pod, klamm_dev_cluster) ({expression})"))?;
        let brokers = sums.iter().filter(|(labels, _)| labels["klamm_dev_cluster"] == "main");
        Ok(brokers.map(|(labels, sum)| (BrokerPod::id_in(text(&labels["pod"])), *sum)).collect())
    }

    pub fn firing(&self) -> Result<BTreeSet<String>, String> {
        let alerts = self.query("ALERTS{alertstate='firing'}")?;
        Ok(alerts.iter().map(|(labels, _)| text(&labels["alertname"]).to_owned()).collect())
    }
}

/// The job is the one in docs/monitoring.md.
fn config(namespace: &str) -> Value {
    let meta = |name: &str| format!("__meta_kubernetes_{name}");
    let annotation = |name| meta(&format!("pod_annotation_prometheus_io_{name}"));
    json!({
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": ["alerts.yml"],
        "scrape_configs": [{
            "job_name": "pods",
            "kubernetes_sd_configs": [{"role": "pod", "namespaces": {"names": [namespace]}}],
            "relabel_configs": [
                {"action": "keep", "source_labels": [annotation("scrape")], "regex": "true"},
                {"source_labels": [meta("pod_ip"), annotation("port")], "separator": ":", "target_label": "__address__"},
                {"action": "labelmap", "regex": meta("pod_label_(.+)")},
                {"source_labels": [meta("namespace")], "target_label": "namespace"},
                {"source_labels": [meta("pod_name")], "target_label": "pod"},
            ],
        }],
    })
}

/// Each fires after seconds instead of minutes. `tests/chart` checks the real delays.
fn hasty_alerts() -> String {
    let alerts = fs::read_to_string(in_repository("charts/klamm/alerts.yaml")).unwrap();
    let hasten = |line: &str| match line.split_once(" for: ") {
        Some((indent, _)) if indent.trim().is_empty() => format!("{indent} for: 4s\n"),
        _ => format!("{line}\n"),
    };
    alerts.lines().map(hasten).collect()
}
