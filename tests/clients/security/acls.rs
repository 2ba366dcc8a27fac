//! What the comparison with Kafka leaves out: other settings, and rights that change under a client.

use klamm_metadata::access::{Operation, Permission, ResourceType};
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_wire::messages::create_acls::CreateAclsRequest;
use klamm_wire::messages::fetch::FetchRequest;

use super::admin::{allow, apply, errors};
use super::guarded::{AUTHORIZER, Guarded};
use crate::fetch_sessions::{Session, naming};
use crate::harness::requests::{batch, fetch};
use crate::harness::{Cluster, FOREVER_MS, wait_until};

fn deny(user: &str, operation: Operation, topic: &str) -> CreateAclsRequest {
    let mut request = allow(user, operation, topic);
    request.creations[0].permission_type = Permission::Deny as i8;
    request
}

#[test]
fn without_an_authorizer_acls_are_refused() {
    let response = Cluster::single(&[]).connect().call(&allow("ann", Operation::Read, "t"));
    assert_eq!(errors(&response), ["SECURITY_DISABLED"]);
}

#[test]
fn a_resource_can_be_open_to_all_until_an_acl_covers_it() {
    let guarded =
        Guarded::start("SASL_PLAINTEXT", &[AUTHORIZER, "allow.everyone.if.no.acl.found=true"]);
    guarded.cluster.create_topic("t", 1, &[]);
    let mut ann = guarded.plain_login("ann");
    ann.append("t", 1, &batch(&["x"]));
    apply(guarded.cluster.connect(), &allow("bob", Operation::Read, "t"));
    assert_eq!(
        ann.produce("t", 1, &batch(&["x"])).error_code,
        ErrorCode::TOPIC_AUTHORIZATION_FAILED
    );
}

#[test]
fn each_fetch_of_a_session_is_checked_for_whoever_sends_it() {
    let guarded = Guarded::start("SASL_PLAINTEXT", &[AUTHORIZER]);
    guarded.cluster.create_topic("t", 1, &[]);
    apply(guarded.cluster.connect(), &allow("ann", Operation::Read, "t"));
    let mut ann = guarded.plain_login("ann");
    let session_id = ann.call(&FetchRequest { session_epoch: 0, ..fetch("t", 0) }).session_id;
    let next = |session_epoch| FetchRequest { session_id, session_epoch, ..Default::default() };
    guarded.cluster.connect().append("t", 1, &batch(&["x"]));

    assert_eq!(errors(&guarded.plain_login("bob").call(&next(1))), ["TOPIC_AUTHORIZATION_FAILED"]);
    apply(guarded.cluster.connect(), &deny("ann", Operation::Read, "t"));
    assert_eq!(errors(&ann.call(&next(2))), ["TOPIC_AUTHORIZATION_FAILED"]);
}

#[test]
fn a_resting_partition_is_checked_again_when_acls_change() {
    let guarded = Guarded::start("SASL_PLAINTEXT", &[AUTHORIZER]);
    guarded.cluster.create_topic("t", 1, &[]);
    apply(guarded.cluster.connect(), &allow("ann", Operation::Read, "t"));
    let mut session = Session::by_id(guarded.plain_login("ann"));
    assert_eq!(session.call(naming(&[(0, 0)])).unwrap(), ["0:"]);
    assert_eq!(session.call(naming(&[])), Ok(vec![]));
    apply(guarded.cluster.connect(), &deny("ann", Operation::Read, "t"));
    assert_eq!(session.call(naming(&[])).unwrap(), ["0!29"]);
}

#[test]
fn a_pattern_follows_its_subscribers_rights() {
    let guarded = Guarded::start("SASL_PLAINTEXT", &[AUTHORIZER]);
    guarded.cluster.create_topic("t", 1, &[]);
    let mut of_group = allow("ann", Operation::Read, "g");
    of_group.creations[0].resource_type = ResourceType::Group as i8;
    apply(guarded.cluster.connect(), &of_group);
    let mut request = ConsumerGroupHeartbeatRequest {
        group_id: "g".into(),
        member_id: "ann".into(),
        rebalance_timeout_ms: FOREVER_MS,
        subscribed_topic_regex: Some(".*".into()),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    };
    let mut ann = guarded.plain_login("ann");
    let mut await_topics = |count| {
        wait_until(&format!("{count} topics to be assigned"), || {
            let response = ann.call(&request);
            request.member_epoch = request.member_epoch.max(response.member_epoch);
            response.assignment.is_some_and(|it| it.topic_partitions.len() == count)
        });
    };
    await_topics(0);
    apply(guarded.cluster.connect(), &allow("ann", Operation::Describe, "t"));
    await_topics(1);
    apply(guarded.cluster.connect(), &deny("ann", Operation::Describe, "t"));
    await_topics(0);
}
