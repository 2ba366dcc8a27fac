//! Who holds a claim, and when a deletion takes data with it.

use std::sync::Arc;

use insta::assert_snapshot;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::reflector;
use kube::runtime::watcher::Event;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::plan::{Disposal, disposal, hold};
use super::{Claims, DeletionPolicy, is_unsettled};
use crate::cluster::KafkaCluster;
use crate::fixtures::{cluster, parse};
use crate::topic::Topic;
use crate::watch::Change;

/// A claim to `orders` in the cluster `shop/main`, made at that second.
fn claim(namespace: &str, name: &str, second: i64) -> Topic {
    let created = Timestamp::from_second(second).unwrap();
    parse(json!({
        "metadata": {"namespace": namespace, "name": name, "creationTimestamp": created},
        "spec": {"clusterRef": {"name": "main", "namespace": "shop"}, "topicName": "orders"},
    }))
}

fn reporting(mut topic: Topic, reason: &str) -> Topic {
    topic.status = parse(json!({"conditions": [{
        "type": "Ready", "status": "False", "reason": reason, "message": "",
        "lastTransitionTime": Timestamp::UNIX_EPOCH,
    }]}));
    topic
}

fn allowing(namespaces: &[&str]) -> Option<Arc<KafkaCluster>> {
    Some(Arc::new(cluster(json!({"allowedNamespaces": namespaces}))))
}

fn standing(topic: &Topic, cluster: Option<Arc<KafkaCluster>>, rivals: &[&Topic]) -> String {
    let rivals: Vec<_> = rivals.iter().map(|&rival| Arc::new(rival.clone())).collect();
    hold(topic, cluster, &rivals).map_or_else(|verdict| verdict.to_string(), |_| "holds".to_owned())
}

#[test]
fn the_older_claim_wins_and_the_other_says_so() {
    let (old, new) = (claim("shop", "z", 1), claim("shop", "a", 2));
    assert_eq!(standing(&old, allowing(&[]), &[&new]), "holds");
    assert_snapshot!(standing(&new, allowing(&[]), &[&old]), @r#"Ready=False (Conflict): the topic "orders" belongs to the older Topic shop/z, so this resource has no effect; delete one of the two"#);
}

#[test]
fn within_one_second_the_holder_keeps_its_claim() {
    let (holder, newcomer) = (reporting(claim("shop", "z", 1), "Applying"), claim("shop", "a", 1));
    assert_eq!(standing(&holder, allowing(&[]), &[&newcomer]), "holds");
    // Also through the time that their cluster is gone.
    assert!(standing(&newcomer, None, &[&holder]).contains("Conflict"));
}

#[test]
fn another_namespace_needs_the_clusters_leave_and_without_it_claims_nothing() {
    let (stranger, local) = (claim("web", "a", 1), claim("shop", "a", 2));
    assert_snapshot!(standing(&stranger, allowing(&["mail"]), &[]), @"Ready=False (NamespaceNotAllowed): the KafkaCluster shop/main does not allow the namespace web; add it to the cluster's spec.allowedNamespaces");
    assert_eq!(standing(&local, allowing(&["mail"]), &[&stranger]), "holds");
    for allowed in ["web", "*"] {
        assert_eq!(standing(&stranger, allowing(&[allowed]), &[&local]), "holds");
    }
}

#[test]
fn a_cluster_that_is_gone_or_going_gives_no_claim() {
    assert_snapshot!(standing(&claim("web", "a", 1), None, &[]), @r#"Ready=False (ClusterNotFound): there is no KafkaCluster "main" in the namespace shop, or the operator does not watch that namespace; create it"#);
    let mut going = cluster(json!({}));
    going.metadata.deletion_timestamp = parse(json!(Timestamp::UNIX_EPOCH));
    assert_snapshot!(standing(&claim("shop", "a", 1), Some(Arc::new(going)), &[]), @r#"Ready=False (ClusterNotFound): there is no KafkaCluster "main" in this namespace; create it"#);
}

#[test]
fn only_a_guarded_holder_that_asks_for_it_deletes_anything() {
    let mut topic = claim("shop", "a", 1);
    assert_eq!((disposal(&topic, true), is_unsettled(&topic)), (Disposal::Release, false));
    topic.spec.deletion_policy = DeletionPolicy::Delete;
    assert_eq!((disposal(&topic, true), is_unsettled(&topic)), (Disposal::Guard, true));
    assert_eq!(disposal(&topic, false), Disposal::Release);

    topic.metadata.deletion_timestamp = parse(json!(Timestamp::UNIX_EPOCH));
    topic.finalizers_mut().push("example.com/other".to_owned());
    assert_eq!(disposal(&topic, true), Disposal::Release);
    let heir = claim("shop", "b", 2);
    assert_eq!(standing(&heir, allowing(&[]), &[&topic]), "holds");

    topic.finalizers_mut().push("klamm.dev/deletion-policy".to_owned());
    assert_eq!((disposal(&topic, true), is_unsettled(&topic)), (Disposal::Delete, true));
    assert!(standing(&heir, allowing(&[]), &[&topic]).contains("Conflict"));
    assert_eq!(disposal(&topic, false), Disposal::Release);
    topic.spec.deletion_policy = DeletionPolicy::Retain;
    assert_eq!(disposal(&topic, true), Disposal::Release);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(100) })]

    /// Resources come and go, with and without a relist, and the index is held against a scan.
    #[test]
    fn each_name_has_one_holder_and_it_is_among_the_oldest(
        changes in prop::collection::vec((0..3_usize, 0..3_u8, 0..2_u8, 0..3_i64, any::<[bool; 2]>()), 1..20),
    ) {
        let (store, mut writer) = reflector::store::<Topic>();
        let (claims, cluster) = (Claims::new(store.clone()), allowing(&["web"]));
        for (namespace, name, claimed, second, [has_status, relist]) in changes {
            let mut topic = claim(["shop", "web", "mail"][namespace], &name.to_string(), second);
            topic.spec.topic_name = Some(claimed.to_string());
            if has_status {
                topic = reporting(topic, "Applying");
            }
            let event = match store.get(&reflector::ObjectRef::from_obj(&topic)) {
                Some(existing) => {
                    topic = (*existing).clone();
                    Event::Delete(topic.clone())
                }
                None => Event::Apply(topic.clone()),
            };
            writer.apply_watcher_event(&event);
            claims.follow(&if relist { Change::Relisted } else { Change::Touched(topic) });

            for claimed in ["0", "1"] {
                let mut all = store.state();
                all.retain(|it| it.spec.topic_name.as_deref() == Some(claimed));
                let holds = |it: &&Arc<Topic>| hold(&***it, cluster.clone(), &claims.rivals(it)).is_ok();
                let holders: Vec<_> = all.iter().filter(holds).map(|it| it.creation_timestamp()).collect();
                let allowed = all.iter().filter(|it| it.namespace().unwrap() != "mail");
                let oldest = allowed.map(|it| it.creation_timestamp()).min();
                prop_assert_eq!(holders, Vec::from_iter(oldest));
            }
        }
    }
}

#[test]
fn a_name_that_starts_with_a_namespace_is_kept_for_it_and_for_the_clusters_own() {
    let named = |namespace, second| {
        let mut topic = claim(namespace, "a", second);
        topic.spec.topic_name = Some("web.clicks".to_owned());
        topic
    };
    let cluster = || allowing(&["web", "ads"]);
    assert!(standing(&named("ads", 1), cluster(), &[]).contains("belong to that namespace"));
    assert_eq!(standing(&named("web", 2), cluster(), &[&named("ads", 1)]), "holds");
    assert_eq!(standing(&named("shop", 1), cluster(), &[]), "holds");
}
