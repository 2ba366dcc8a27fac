//! Describing, listing and deleting groups of every kind and state.

use klamm_wire::messages::consumer_group_describe::ConsumerGroupDescribeRequest;
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::describe_groups::DescribeGroupsRequest;
use klamm_wire::messages::list_groups::ListGroupsRequest;

use super::members::{Classic, Consumer, await_state, describe_classic, describe_consumers};
use super::prelude::*;

const GROUPS: [&str; 8] =
    ["simple", "empty", "preparing", "completing", "stable", "consumer", "left", "unknown"];

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<DescribeGroupsRequest>("groups: describing", describing),
        Scenario::of::<ConsumerGroupDescribeRequest>(
            "groups: describing consumers",
            describing_consumers,
        ),
        Scenario::of::<ListGroupsRequest>("groups: listing", listing),
        Scenario::of::<DeleteGroupsRequest>("groups: deleting", deleting),
    ]
}

/// Makes [`GROUPS`], and returns their full names.
fn populate(probe: &mut Probe) -> Result<[String; 8]> {
    let topic = &probe.known_topic("topic", 2)?;
    let groups = GROUPS.map(|name| probe.name(name));
    let [simple, empty, preparing, completing, stable, consumer, left, _] = &groups;
    for group in [simple, empty, left] {
        probe.call(&commit(group, &[(topic, 0, 1)]))?;
    }
    let alice = Classic::new("alice", empty, &[]).found(probe)?;
    probe.call(&alice.leave())?;
    let bob = Classic::new("bob", preparing, &["a"]).enter(probe)?;
    probe.call(&bob.sync(&[(&bob, b"all")]))?;
    let _joining =
        probe.start(&Classic::new("carol", preparing, &[]).of_instance("carol").join())?;
    await_state(probe, preparing, "PreparingRebalance")?;
    let dave = Classic::new("dave", completing, &["a"]).enter(probe)?;
    probe.call(&dave.sync(&[(&dave, b"all")]))?;
    probe.call(&dave.join())?;
    let erin = Classic::new("erin", stable, &["a"]).of_instance("erin").enter(probe)?;
    probe.call(&erin.sync(&[(&erin, b"all")]))?;
    for group in [consumer, left] {
        probe.call(&Consumer::new("frank", group).join(&[&topic.name]))?;
    }
    probe.call(&Consumer::new("frank", left).in_epoch(-1))?;
    Ok(groups)
}

fn describing(probe: &mut Probe) -> Result<()> {
    let groups = populate(probe)?;
    for (case, group) in GROUPS.into_iter().zip(&groups) {
        probe.check(case, &describe_classic(&[group]));
    }
    let [simple, .., unknown] = &groups;
    probe.check("a group without a name", &describe_classic(&[""]));
    probe.check("a group twice", &describe_classic(&[simple, simple]));
    probe.check("no groups", &describe_classic(&[]));
    let request =
        with(describe_classic(&[simple, unknown]), |it| it.include_authorized_operations = true);
    probe.check("authorized operations", &request);
    Ok(())
}

fn describing_consumers(probe: &mut Probe) -> Result<()> {
    let groups = populate(probe)?;
    for (case, group) in GROUPS.into_iter().zip(&groups) {
        probe.check(case, &describe_consumers(&[group]));
    }
    let [.., left, unknown] = &groups;
    probe.check("a group without a name", &describe_consumers(&[""]));
    probe.check("a group twice", &describe_consumers(&[left, left]));
    probe.check("no groups", &describe_consumers(&[]));
    let request =
        with(describe_consumers(&[left, unknown]), |it| it.include_authorized_operations = true);
    probe.check("authorized operations", &request);
    Ok(())
}

fn listing(probe: &mut Probe) -> Result<()> {
    populate(probe)?;
    let filters: [(&[&str], &[&str]); 9] = [
        (&[], &[]),
        (&["Stable"], &[]),
        (&["EMPTY", "preparingrebalance"], &[]),
        (&[" Stable "], &[]),
        (&["Dead", "other", ""], &[]),
        (&[], &["classic"]),
        (&[], &["CONSUMER", "share"]),
        (&[], &["other"]),
        (&["Empty"], &["Consumer"]),
    ];
    for (states, types) in filters {
        let request =
            ListGroupsRequest { states_filter: strings(states), types_filter: strings(types) };
        probe.check(&format!("states {states:?} and types {types:?}"), &request);
    }
    Ok(())
}

fn deleting(probe: &mut Probe) -> Result<()> {
    let delete = |groups: &[&str]| DeleteGroupsRequest { groups_names: strings(groups) };
    let groups = populate(probe)?;
    let [simple, empty, ..] = &groups;
    probe.check("a group twice", &delete(&[simple, simple]));
    probe.check("every kind", &DeleteGroupsRequest { groups_names: groups.to_vec() });
    probe.check("no groups", &delete(&[]));
    probe.check("what is left", &ListGroupsRequest::default());
    probe.check("a deleted group's offsets", &fetch_offsets(empty, None));
    Classic::new("grace", empty, &[]).found(probe)?;
    Ok(())
}
