//! Rights to groups, and to the topics that they read.

use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::offset_delete::*;

use super::rights::{ask_everyone, ask_everyone_since, topics};
use crate::drive::users::Caller;
use crate::scenarios::members::{Classic, Consumer, describe_classic, describe_consumers};
use crate::scenarios::prelude::*;

pub fn members(probe: &mut Probe) -> Result<()> {
    let [open, closed, unknown, hidden] = &topics(probe)?.map(|it| it.name);
    let groups = [open.as_str(), closed, unknown, hidden];
    for (case, group) in [("open", open), ("closed", closed)] {
        let member = Classic::new(case, group, &[open]).found(probe)?;
        let (case, stranger) = (&format!("in the {case} group"), member.stranger());
        ask_everyone(probe, case, &stranger.join());
        ask_everyone(probe, case, &member.sync(&[]));
        ask_everyone(probe, case, &member.heartbeat());
        ask_everyone(probe, case, &stranger.leave());
    }
    ask_everyone(probe, "of groups", &find_coordinator(0, &groups));
    ask_everyone_since(probe, 1, "of transactions", &find_coordinator(1, &groups));
    let described = with(describe_classic(&groups), |it| it.include_authorized_operations = true);
    ask_everyone(probe, "with operations", &described);
    ask_everyone(probe, "all", &ListGroupsRequest::default());
    ask_everyone(probe, "each", &DeleteGroupsRequest { groups_names: strings(&groups) });

    let groups = ["open-reads-open", "open-reads-closed", "closed-reads-open"];
    let names = groups.map(|it| probe.name(it));
    for ((case, group), topic) in groups.into_iter().zip(&names).zip([open, closed, open]) {
        let mut member = Consumer::new("member", group);
        member.send(probe, &format!("joining {case}"), member.join(&[topic]));
        ask_everyone(probe, &format!("in {case}"), &member.acknowledge());
        let subscribing =
            with(member.heartbeat(), |it| it.subscribed_topic_names = Some(strings(&[topic])));
        ask_everyone(probe, &format!("subscribing in {case}"), &subscribing);
    }
    let described = describe_consumers(&[&names[0], &names[1], &names[2], unknown, hidden]);
    ask_everyone(
        probe,
        "with operations",
        &with(described, |it| it.include_authorized_operations = true),
    );
    Ok(())
}

pub fn offsets(probe: &mut Probe) -> Result<()> {
    let all = &topics(probe)?;
    let rows = all.each_ref().map(|topic| (topic, 0, 5));
    for case in ["open", "closed"] {
        let (group, case) = (&probe.name(case), &format!("in the {case} group"));
        probe.call(&commit(group, &rows[..2]))?;
        ask_everyone(probe, case, &commit(group, &rows));
        ask_everyone(probe, &format!("of a closed topic {case}"), &commit(group, &rows[1..2]));
        ask_everyone(
            probe,
            case,
            &fetch_offsets(group, Some(&all.each_ref().map(|it| (it, &[0][..])))),
        );
        ask_everyone_since(probe, 2, &format!("all {case}"), &fetch_offsets(group, None));
        let topics = by_topic(
            &rows,
            |partition_index, _| OffsetDeleteRequestPartition { partition_index },
            |topic, partitions| OffsetDeleteRequestTopic { name: topic.name, partitions },
        );
        ask_everyone(probe, case, &OffsetDeleteRequest { group_id: group.clone(), topics });
        probe.check(&format!("what is left {case}"), &fetch_offsets(group, None));
    }
    Ok(())
}

/// A pattern matches only what its subscriber may describe.
pub fn patterns(probe: &mut Probe) -> Result<()> {
    topics(probe)?;
    let member = Consumer::new("member", &probe.name("open"));
    let pattern = Some(probe.name(".*"));
    probe.act_as(Caller::User("Read"));
    let joined = probe.call(&with(member.join(&[]), |it| it.subscribed_topic_regex = pattern))?;
    let described = describe_consumers(&[&member.group]);
    probe.act_as(Caller::Administrator);
    probe.until("the pattern to be matched", &described, |it| it.groups[0].group_epoch > 1)?;
    probe.act_as(Caller::User("Read"));
    probe.call(&member.in_epoch(joined.member_epoch))?;
    probe.check("the group", &described);
    Ok(())
}
