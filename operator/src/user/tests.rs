//! A User's names, rights and Secret, and the limits of a guest.

use std::collections::HashSet;

use klamm_metadata::access::{Entity, EntityName, Permission};
use klamm_metadata::{Image, Record};
use klamm_security::scram::Credential;
use serde_json::{Value, json};

use super::rights::Step;
use super::secret::Entrance;
use super::*;
use crate::fixtures::{cluster, parse};

fn user(namespace: &str, mut spec: Value) -> User {
    spec["clusterRef"] = json!({"name": "main", "namespace": "shop"});
    parse(json!({"metadata": {"namespace": namespace, "name": "app", "uid": "1"}, "spec": spec}))
}

/// Each name is held in the namespace before its dash, and `*` in `web`. All are readable by `web`.
struct ByName;

fn held<T: serde::de::DeserializeOwned>(name: &str) -> Option<Arc<T>> {
    let metadata = json!({"namespace": if name == "*" { "web" } else { name.split_once('-')?.0 }, "name": name});
    Some(Arc::new(parse(
        json!({"metadata": metadata, "spec": {"clusterRef": {"name": "main"}, "readableBy": ["web"]}}),
    )))
}

impl Holders for ByName {
    fn topic(&self, name: &str) -> Option<Arc<Topic>> {
        held(name)
    }

    fn group(&self, id: &str) -> Option<Arc<ConsumerGroup>> {
        held(id)
    }

    fn is_kept_for(&self, name: &str, namespace: &str) -> bool {
        cluster(json!({"allowedNamespaces": ["web", "*"]})).namespace_behind(name)
            == Some(namespace)
    }
}

#[test]
fn a_guest_gets_rights_only_to_what_is_its_own_or_shared_with_it() {
    for (resource, name, prefix, operation, is_allowed) in [
        ("Topic", Some("web-clicks"), false, "All", true),
        ("Topic", Some("web."), true, "All", true),
        ("Topic", Some("shop-orders"), false, "Read", true),
        ("Topic", Some("shop-orders"), false, "Write", false),
        ("Topic", Some("shop-orders"), false, "All", false),
        ("Topic", Some("web-clicks"), true, "Read", false),
        ("Topic", Some("web"), true, "Read", false),
        ("Topic", Some("unclaimed"), false, "Read", false),
        ("Topic", Some("*"), false, "Describe", false),
        ("Group", Some("web-readers"), false, "Read", true),
        ("Group", Some("*"), false, "Read", false),
        ("Group", Some("shop-billing"), false, "Read", false),
        ("TransactionalId", Some("web.pay"), false, "Write", true),
        ("TransactionalId", Some("web-pay"), false, "Write", false),
        ("Cluster", None, false, "Alter", false),
    ] {
        let rule = json!({"resource": resource, "name": name, "prefix": prefix, "operations": [operation]});
        let granted = |namespace| acls(&user(namespace, json!({"acls": [rule]})), &ByName);
        let (as_guest, objection) = granted("web");
        assert_eq!((as_guest.len() == 1, objection.is_none()), (is_allowed, is_allowed), "{rule}");
        assert_eq!(granted("shop").0.len(), 1);
    }
}

#[test]
fn no_two_namespaces_resources_or_rotations_share_a_certificates_name() {
    let first = user("shop", json!({"authentication": "Certificate"}));
    let (mut guest, mut again, mut rotated) = (first.clone(), first.clone(), first.clone());
    guest.metadata.namespace = Some("web".into());
    again.metadata.uid = Some("2".into());
    rotated.annotations_mut().insert("klamm.dev/rotate".into(), "1".into());
    assert_eq!(HashSet::from([first, guest, again, rotated].map(|it| it.user_name())).len(), 4);
    assert_eq!(["shop", "web"].map(|it| user(it, json!({})).user_name()), ["app", "web.app"]);
}

fn apply(image: &mut Image, step: &Step) {
    let entity = Entity { user: Some(EntityName::Named("app".into())), client_id: None };
    let records = match step {
        Step::CreateAcls(acls) => acls.iter().cloned().map(Record::AclAdded).collect(),
        Step::DeleteAcls(acls) => acls.iter().cloned().map(Record::AclRemoved).collect(),
        Step::SetQuotas(rates) => vec![Record::Quota { entity, rates: rates.clone() }],
        Step::SetPassword(hash, password) => {
            let mut credentials = image.credentials().get("app").cloned().unwrap_or_default();
            credentials.remove(hash);
            credentials.extend(password.iter().map(|it| (*hash, Credential::new(*hash, it))));
            vec![Record::Credentials { user: "app".into(), credentials }]
        }
    };
    records.iter().for_each(|record| image.apply(record));
}

#[test]
fn a_user_is_marked_for_as_long_as_anything_of_it_is_stored_and_is_never_left_undenied() {
    let wanted = |password: &str| {
        let user = user(
            "shop",
            json!({"quotas": {"producerByteRate": 5}, "acls": [
                {"resource": "Topic", "name": "*", "operations": ["Read"]},
                {"resource": "Topic", "name": "payroll", "operations": ["Read"], "deny": true},
            ]}),
        );
        let (acls, rates) = (acls(&user, &ByName).0, user.spec.quotas.to_rates());
        Wanted { acls, rates, password: Some(password.into()) }
    };
    let mut image = Image::default();
    for password in [Some("first"), Some("second"), None] {
        let steps = rights::steps("app", password.map(wanted), &image);
        assert!(!steps.is_empty());
        for step in steps {
            apply(&mut image, &step);
            assert_eq!(rights::marked(&image) == ["app"], image != Image::default());
            let all: Vec<_> = image.acls().matching(&Default::default()).collect();
            let has = |name, permission| {
                all.iter().any(|it| it.name == name && it.rule.permission == permission)
            };
            assert!(!has("*", Permission::Allow) || has("payroll", Permission::Deny));
        }
        assert_eq!(rights::steps("app", password.map(wanted), &image), []);
    }
    assert_eq!(image, Image::default());
}

#[test]
fn a_password_of_a_persons_choice_stays_text_in_both_properties_files() {
    let cluster = cluster(json!({"listeners": [{"name": "secure", "port": 9093}]}));
    let user = user("shop", json!({}));
    let listener = issue::listener(&user, &cluster).unwrap();
    let entrance = Entrance { listener, bootstrap: "main:9093", trusted: Some("A\nB\n") };
    let files = secret::files(&user, &Proof::Password(r#"a"; b=\"#.into()), &entrance);
    let java = java_properties::read(files.get("java.properties").unwrap().as_bytes()).unwrap();
    assert!(java["sasl.jaas.config"].ends_with(r#"username="app" password="a\"; b=\\";"#));
    assert_eq!(java["ssl.truststore.certificates"], "A\nB\n");
    assert!(files.get("librdkafka.properties").unwrap().contains("\nsasl.password=a\"; b=\\\n"));
}

#[test]
fn a_namespace_that_the_cluster_does_not_name_has_no_prefix() {
    let rule =
        json!({"resource": "Topic", "name": "orders.", "prefix": true, "operations": ["All"]});
    assert!(acls(&user("orders", json!({"acls": [rule]})), &ByName).0.is_empty());
}

#[test]
fn no_edit_of_the_annotation_brings_an_old_key_back() {
    let (mut user, mut ids) = (user("shop", json!({})), Vec::new());
    for value in [None, Some("a"), Some("a"), None, Some("b"), Some("a")] {
        *user.annotations_mut() =
            value.iter().map(|&it| ("klamm.dev/rotate".into(), it.into())).collect();
        let (id, (rotations, rotated_for)) = (user.key_id(), user.rotations());
        user.status = Some(UserStatus { rotations, rotated_for, ..Default::default() });
        assert_eq!(user.key_id(), id);
        ids.push(id);
    }
    ids.dedup();
    assert_eq!((ids.len(), HashSet::<&String>::from_iter(&ids).len()), (4, 4));
}

#[test]
fn the_younger_users_of_a_namespace_with_too_many_rules_get_none() {
    let rules = vec![
        json!({"resource": "Topic", "name": "*", "deny": true, "operations": ["Read", "Write"]});
        1000
    ];
    let fellows = ["a", "b", "c"].map(|name| {
        let mut user = user("web", json!({"acls": rules}));
        user.metadata.name = Some(name.into());
        Arc::new(user)
    });
    assert_eq!(fellows.each_ref().map(|it| guests::has_room(it, &fellows)), [true, true, false]);
}
