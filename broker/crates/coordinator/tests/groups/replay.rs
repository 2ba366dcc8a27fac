//! Random scripts: whatever happens, the log says what the live coordinator says, however much
//! of it has been compacted.

use std::net::Ipv4Addr;

use klamm_coordinator::groups::{Caller, GroupCoordinator, GroupState, Response};
use klamm_coordinator::{StateMachine, Token};
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::offset_fetch::OffsetFetchRequestGroup;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::script::Script;
use crate::world::{World, compact};

/// `a` and `b` are dynamic members. `s` and `t` fight over one instance id. `x` has its own group.
const CLIENTS: [(&str, &str); 5] =
    [("a", ""), ("b", ""), ("s", "instance=i"), ("t", "instance=i"), ("x", "group=h")];

const REQUESTS: [&str; 32] = [
    "join",
    "join v=9",
    "join v=5 protocols=sticky,range",
    "join topics=refunds rebalance=0",
    "join id= session=60",
    "sync assign=a:p0,s:p1,x:p0",
    "sync assign=b:p0,t:p1",
    "sync",
    "heartbeat",
    "leave",
    "commit offset=1 partitions=0,1",
    "commit offset=2 epoch=4 metadata=m",
    "commit offset=3 topic=refunds v=10",
    "commit offset=4 generation=-1",
    "commit offset=5 retention=20",
    "sync assign=a:orders/0,s:orders/1",
    "enter",
    "enter topics=refunds assignor=range",
    "enter topics= regex=.*s",
    "beat",
    "beat regex=",
    "ack",
    "beat generation=-1",
    "beat generation=-2",
    "delete-group",
    "delete-offsets",
    "commit offset=6 producer=1 partitions=0,1",
    "commit offset=7 producer=2 generation=-1 id=",
    "commits producer=1",
    "commits producer=2",
    "aborts producer=1",
    "aborts producer=2",
];

const COMMANDS: [&str; 15] = [
    "wait 1s",
    "wait 3s",
    "wait 6s",
    "wait 31s",
    "wait 700s",
    "grow orders partitions=3",
    "appends fail",
    "appends work",
    "appends work",
    "failover",
    "create orders",
    "create refunds",
    "delete orders",
    "delete refunds",
    "clean",
];

fn steps() -> impl Strategy<Value = Vec<String>> {
    let line =
        |(client, options): (&str, &str), request: &str| format!("{client} {request} {options}");
    // Single requests seldom add up to a whole rebalance.
    let everyone = move |request| CLIENTS.map(|client| line(client, request));
    let rebalance =
        move |sync| [&everyone("join")[..], &["wait 6s".to_owned()], &everyone(sync)].concat();
    prop_oneof![
        10 => (select(&CLIENTS[..]), select(&REQUESTS[..])).prop_map(move |(c, r)| vec![line(c, r)]),
        4 => select(&COMMANDS[..]).prop_map(|command| vec![command.to_owned()]),
        1 => select(vec![REQUESTS[5], REQUESTS[15]]).prop_map(rebalance),
    ]
}

fn offsets(coordinator: &GroupCoordinator, world: &World, group: &str) -> Vec<(Token, Response)> {
    let address = Ipv4Addr::LOCALHOST.into();
    let caller = Caller { token: Token(0), version: 9, client_id: "", address };
    let request = OffsetFetchRequestGroup { group_id: group.to_owned(), ..Default::default() };
    let mut answers = coordinator.fetch_offsets(caller, &request, &world.topics).responses;
    answers.extend(coordinator.fetch_stable_offsets(caller, &request, &world.topics).responses);
    answers
}

fn assert_log_matches(world: &World, rng: &mut fastrand::Rng) {
    let cleaned = [0, rng.usize(..=world.log.len()), world.log.len()][rng.usize(..3)];
    let log = compact(&world.log, cleaned, rng.bool());
    let (live, recovered) = (&world.coordinator, &world.recover(&log));
    let groups = live.list(&ListGroupsRequest::default());
    // A group that never had members lives by its offsets. Without any, it only awaits the sweep.
    let left = world.lasting_records();
    let is_stored = |id: &str| left.iter().any(|record| record.key[4..].starts_with(id.as_bytes()));
    let ids = |of: &GroupCoordinator| -> Vec<_> {
        let groups = of.list(&ListGroupsRequest::default()).into_iter();
        let lasting = groups.filter(|group| is_stored(&group.group_id));
        lasting.map(|group| (group.group_id, group.group_type)).collect()
    };
    assert_eq!(ids(live), ids(recovered));
    assert_eq!(live.offset_count(), recovered.offset_count());
    for group in &groups {
        let id = &group.group_id;
        assert_eq!(offsets(live, world, id), offsets(recovered, world, id));
        let inspect = |of: &GroupCoordinator| of.describe_consumer_group(id, &world.topics).ok();
        assert_eq!(inspect(live), inspect(recovered));
        if !group.group_state.ends_with("Rebalance") && is_stored(id) {
            assert_eq!(live.describe(id, 6), recovered.describe(id, 6));
        }
    }
    for state in GroupState::ALL {
        let listed = groups.iter().filter(|group| group.group_state == state.name());
        assert_eq!(live.group_count(state), listed.count());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(848),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn replaying_the_log_gives_the_live_state(steps in prop::collection::vec(steps(), 0..80)) {
        let (mut script, rng) = (Script::new(), &mut fastrand::Rng::with_seed(848));
        for line in steps.concat() {
            script.run(&line);
            assert_log_matches(&script.world, rng);
        }

        // Left alone, every request is answered, and every group empties.
        script.run("appends work");
        ["a commits producer=1", "a aborts producer=2"].into_iter().for_each(|line| script.run(line));
        script.run("wait 1000s");
        assert_log_matches(&script.world, rng);
        prop_assert_eq!(script.unanswered.len(), 0);
        let coordinator = &script.world.coordinator;
        let groups = coordinator.list(&ListGroupsRequest::default());
        prop_assert_eq!(coordinator.group_count(GroupState::Empty), groups.len());

        // With the topics gone, so are the offsets.
        ["delete orders", "delete refunds", "clean"].into_iter().for_each(|line| script.run(line));
        prop_assert_eq!(script.world.coordinator.offset_count(), 0);

        // After the next sweep, nothing is left in memory or in the compacted log.
        script.run("wait 600s");
        let World { coordinator, log, .. } = &script.world;
        prop_assert_eq!((coordinator.memory_bytes(), coordinator.next_deadline()), (0, None));
        prop_assert_eq!(compact(log, log.len(), false), []);
    }
}
