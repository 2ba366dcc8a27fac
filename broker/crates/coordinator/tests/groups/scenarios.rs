//! Short scripts, each with its transcript in `snapshots/`.
//!
//! Sessions last 10s, rebalances 30s and the initial delay 3s. A group holds three members, and an
//! offset's metadata eight characters. The topic `orders` has two partitions.

use crate::script::scenarios;

scenarios! {
    consumers_that_start_together_share_a_generation: "
        # From version 4, a first join only hands out an id.
        a join v=9
        a join v=9
        wait 1s
        b join v=9
        b join v=9
        describe

        # b arrived during the initial delay of 3s, so the group lingers for another.
        wait 5s

        # A follower's sync waits for the leader's, and both for the record.
        b sync
        describe
        a sync assign=a:p0,b:p1
        describe
        a heartbeat
    "

    the_initial_delay_ends_at_the_rebalance_timeout: "
        a join rebalance=5
        wait 2s
        b join
        wait 2s
        c join
        wait 10s
    "

    a_new_member_makes_everyone_rejoin: "
        a join
        b join
        wait 6s
        a sync assign=a:p0,b:p1
        b sync

        c join
        a heartbeat
        # Members commit what they have read before they give up their partitions.
        a commit offset=7
        a join
        b join

        # The old generation is over, and the new one has no assignment yet.
        b commit generation=1
        b commit
        a sync assign=a:p0,c:p1
        b sync
        c sync
    "

    a_rejoin_rebalances_only_if_something_may_change: "
        a join
        b join
        wait 6s
        a sync assign=a:p0,b:p1
        b sync

        # A follower that repeats itself gets the current generation again.
        b join
        # A new subscription starts a rebalance. A repeated join takes the first one's place.
        b join topics=refunds
        b join topics=refunds
        a join
        # The leader too is only answered again while its assignment is outstanding.
        a join
        a sync assign=a:p0,b:r0
        # Once the group is stable, the leader's join asks for a new assignment.
        a join
        describe
    "

    members_vote_among_the_protocols_that_all_speak: "
        a join protocols=custom,range,sticky
        b join protocols=sticky,range
        d join protocols=custom
        d join type=connect
        d join protocols=
        c join protocols=sticky,range,custom
        wait 6s
        a sync protocol=range
        a sync type=connect
        a sync protocol=sticky type=consumer
    "

    a_silent_member_is_removed_when_its_session_ends: "
        a join
        b join
        wait 6s
        a sync assign=a:p0,b:p1
        b sync

        wait 6s
        # A commit counts as a heartbeat.
        b commit
        wait 6s
        b heartbeat
        b join
        a heartbeat

        # The last member's end is recorded, and its offsets stay.
        wait 10s
        describe
        admin fetch
    "

    heartbeats_do_not_stand_in_for_a_join: "
        a join
        b join
        wait 6s
        a sync assign=a:p0,b:p1
        b sync

        # Version 0 has no rebalance timeout: the session timeout serves.
        b join v=0 session=6 topics=refunds
        wait 9s
        a heartbeat
        wait 9s
        a heartbeat
        wait 9s
        a heartbeat
        # b has outlived its session because it waits for the coordinator. The rebalance ends without a.
        wait 3s
        a heartbeat
    "

    a_leader_that_never_assigns_is_removed: "
        a join rebalance=12
        b join rebalance=12
        wait 6s
        b sync
        wait 9s
        a heartbeat
        wait 3s
        b join
    "

    a_rebalance_waits_for_an_id_that_was_handed_out: "
        a join
        wait 3s
        a sync
        b join v=9 session=6
        a join
        wait 6s
        b join v=9
    "

    leaving_starts_a_rebalance_at_once: "
        a join
        b join
        wait 6s
        a sync assign=a:p0,b:p1
        b sync

        a leave
        a leave
        a leave v=2
        b heartbeat
        b join
        b leave v=2
        describe
    "

    a_static_member_restarts_without_a_rebalance: "
        a join instance=one
        b join instance=two
        wait 6s
        a sync assign=a:p0,b:p1
        b sync

        b2 join instance=two
        b2 sync
        a heartbeat

        # The old process is fenced.
        b heartbeat
        b commit
        b sync
        b join
        b leave

        # A restarted leader is told to keep the assignment.
        a2 join instance=one
        a2 sync
        # Before version 9 it is told of its old id as the leader, to the same effect.
        a3 join instance=one v=8
        a3 sync
        describe
    "

    a_static_member_that_restarts_in_a_rebalance_fences_its_waiting_requests: "
        a join instance=one
        a2 join instance=one
        b join instance=two
        wait 6s
        b sync
        # The leader is assigning to the old id, so this takes another generation.
        b2 join instance=two
        a2 sync
        a2 join
    "

    a_static_member_that_changes_the_protocol_causes_a_rebalance: "
        a join instance=one protocols=range,sticky
        wait 3s
        a sync assign=a:p0
        a2 join instance=one protocols=sticky
    "

    an_absent_static_member_keeps_its_place: "
        a join instance=one session=300
        b join session=300
        wait 6s
        a sync assign=a:p0,b:p1

        # The leader misses a rebalance. It stays a member, but another leads.
        b join session=300 topics=refunds
        wait 30s
        b sync

        # An administrator removes it by its instance id.
        admin leave instance=one
        admin leave instance=one
        describe
    "

    a_full_group_refuses_members: "
        a join
        b join
        c join
        d join
        wait 6s
        a sync
        d join

        # Under a lower limit, those that rejoin first stay.
        failover max-size=2
        describe
        c join
        b join
        a join
    "

    a_new_coordinator_keeps_the_group: "
        a join
        b join
        wait 6s
        a sync assign=a:p0,b:p1
        b sync
        a commit offset=42 epoch=3 metadata=note

        wait 9s
        failover
        # Sessions start afresh, and nobody rejoins.
        wait 9s
        a heartbeat
        b commit partitions=1 offset=7
        describe
        b fetch

        # A rebalance in progress is not stored: its members start it again.
        c join
        failover
        describe
    "

    a_failed_append_leaves_no_trace: "
        appends fail
        a join
        admin commit
        list

        appends work
        a join
        wait 3s
        a sync assign=a:p0+p1
        a commit offset=5

        appends fail
        a commit offset=6
        a fetch

        # An assignment that cannot be stored is told to nobody, and the group tries again.
        b join
        a join
        b sync
        a sync assign=a:p0,b:p1
        describe

        # After any other change that fails, the group is as last stored.
        a leave
        b leave
        describe
    "

    a_failed_append_fences_no_static_member: "
        a join instance=one
        b join
        wait 6s
        a sync assign=a:p0,b:p1

        # A restart that cannot be stored leaves the old process in place.
        appends fail
        a2 join instance=one
        a heartbeat

        # One that came during a rebalance outlasts an assignment that cannot be stored.
        b join topics=refunds
        a2 join instance=one
        a2 sync
        appends work
        a2 join
        b join
    "

    offsets_are_checked_partition_by_partition: "
        admin commit partitions=0,1,2,-1 offset=3
        admin commit topic=missing
        admin commit topic=missing v=10
        admin commit metadata=much-too-long
        admin commit v=10 offset=4 epoch=2 metadata=fits

        admin fetch
        admin fetch topic=orders partitions=1,2
        admin fetch topic=missing
        admin fetch topic=missing v=10
        admin fetch topic=orders v=10
        admin fetch group=other topic=orders
    "

    only_members_commit_while_a_group_has_any: "
        admin commit generation=1
        admin commit generation=1 v=8
        admin commit offset=1
        a join
        wait 3s
        a sync
        admin commit offset=2
        a leave
        admin commit offset=3
    "

    a_new_topic_never_inherits_offsets: "
        create refunds
        admin commit partitions=0,1 offset=9
        admin commit topic=refunds offset=2
        delete orders
        create orders

        # The old offsets are hidden even before their tombstones are written.
        admin fetch
        admin fetch topic=orders
        admin commit partitions=1 offset=1
        clean
        failover
        admin fetch
    "

    requests_without_a_group_are_refused: "
        a join group=
        a join session=5
        a join session=1801
        a join id=stale
        a sync
        a sync group=
        a heartbeat
        a leave
        a leave group=
        describe
        describe v=5
        list
    "

    groups_are_listed_by_state_and_type: "
        admin commit group=manual
        a join group=billing
        wait 3s
        a sync group=billing
        b join group=workers type=connect
        list
        list states=stable,EMPTY
        list states=Dead
        list types=Classic states=PreparingRebalance
        list types=consumer
    "
}
