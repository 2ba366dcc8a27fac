//! Which changes in Kubernetes call for a pass over a Topic.

use kube::runtime::reflector::ObjectRef;

use super::Topic;
use crate::claim::{self, Claimant};
use crate::cluster::KafkaCluster;

impl Topic {
    /// Whether this version calls for a pass. The echo of a status that says Ready does not.
    pub fn needs_pass(&self) -> bool {
        !self.is_ready() || claim::is_unsettled(self)
    }

    /// Whether a change of the cluster `changed`, which is now `current`, may change this topic's
    /// status. A restart of one broker must not cost thousands of passes.
    pub fn awaits(
        &self,
        changed: &ObjectRef<KafkaCluster>,
        current: Option<&KafkaCluster>,
    ) -> bool {
        let namespace = self.metadata.namespace.as_deref().unwrap_or_default();
        let is_served = current.is_some_and(|cluster| {
            cluster.has_ready_brokers()
                && cluster.metadata.deletion_timestamp.is_none()
                && cluster.allows(namespace)
                && cluster.lets_claim(namespace, self.claimed_name())
        });
        !(is_served && self.is_ready()) && self.spec.cluster_ref.resolve(self) == *changed
    }

    fn is_ready(&self) -> bool {
        self.ready().is_some_and(|ready| {
            ready.status == "True" && ready.observed_generation == self.metadata.generation
        })
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::fixtures::{cluster, parse};

    fn topic(ready: &str) -> Topic {
        parse(json!({
            "metadata": {"name": "orders", "namespace": "web", "generation": 1},
            "spec": {"clusterRef": {"name": "main", "namespace": "shop"}},
            "status": {"observedGeneration": 1, "conditions": [{
                "type": "Ready", "observedGeneration": 1, "status": ready, "reason": "", "message": "",
                "lastTransitionTime": Timestamp::UNIX_EPOCH,
            }]},
        }))
    }

    #[test]
    fn a_change_of_its_cluster_wakes_a_topic_unless_both_are_fine() {
        let with = |allowed: &str, ready_brokers: i32| {
            let mut cluster = cluster(json!({"allowedNamespaces": [allowed]}));
            cluster.status = parse(json!({"readyBrokers": ready_brokers}));
            cluster
        };
        let main = ObjectRef::new("main").within("shop");
        assert!(topic("False").awaits(&main, Some(&with("web", 2))));
        assert!(!topic("False").awaits(&main.clone().within("web"), None));

        assert!(!topic("True").awaits(&main, Some(&with("web", 2))));
        assert!(topic("True").awaits(&main, Some(&with("web", 0))));
        assert!(topic("True").awaits(&main, Some(&with("mail", 2))));
        assert!(topic("True").awaits(&main, None));

        let mut squatter = topic("True");
        squatter.metadata.name = Some("mail.sent".to_owned());
        let mut cluster = with("*", 2);
        assert!(!squatter.awaits(&main, Some(&cluster)));
        cluster.spec.allowed_namespaces.push("mail".to_owned());
        assert!(squatter.awaits(&main, Some(&cluster)), "its name is now kept for another");
    }

    #[test]
    fn a_ready_topic_rests_until_it_is_edited() {
        let mut topic = topic("True");
        assert!(!topic.needs_pass());
        topic.metadata.generation = Some(2);
        assert!(topic.needs_pass());
    }
}
