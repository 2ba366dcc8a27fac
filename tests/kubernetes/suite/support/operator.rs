//! The operator's replicas, as their Lease and their metrics show them.

use super::resources::text;
use super::{Install, eventually};

pub const LEASE: &str = "lease/klamm-operator";

impl Install {
    /// The names of the operator's pods.
    pub fn operators(&self) -> Vec<String> {
        let pods = self.list("pods", &["--selector=app.kubernetes.io/name=klamm-operator"]);
        pods.iter().map(|pod| text(&pod["metadata"]["name"]).to_owned()).collect()
    }

    /// Waits until the pod that the Lease names says that it leads.
    pub fn leading_operator(&self) -> String {
        eventually("an operator leads", || {
            let lease = self.try_get(LEASE)?;
            let holder = lease["spec"]["holderIdentity"].as_str().ok_or("nobody has the Lease")?;
            let leads = self.operator_metric(holder, "klamm_operator_leader")? == 1.0;
            if leads { Ok(holder.to_owned()) } else { Err(format!("{holder} does not lead")) }
        })
    }

    /// The sum of the series whose line starts with `prefix`. Labels are in the order of their names.
    pub fn operator_metric(&self, pod: &str, prefix: &str) -> Result<f64, String> {
        let metrics = self.http_get(pod, "8080", "/metrics")?;
        let series = metrics.lines().filter(|line| line.starts_with(prefix));
        Ok(series.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum())
    }
}
