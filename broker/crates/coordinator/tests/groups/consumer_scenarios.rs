//! Groups under the consumer protocol, and their moves to and from the classic one.
//!
//! `enter` joins, `beat` has no news, and `ack` says that the member owns what it was last told to
//! take. Sessions last 45s, rebalances 30s, and the assignor runs at most once a second.

use crate::script::scenarios;

scenarios! {
    a_partition_changes_hands_only_once_it_is_given_up: "
        a enter
        wait 1s
        b enter
        inspect
        a beat
        b beat
        a beat owns=orders/0+orders/1
        a ack
        b beat
        inspect
        b beat generation=-1
        wait 1s
        a beat
    "

    members_that_join_together_share_one_assignment: "
        # Version 0 leaves the member id to the coordinator.
        a enter v=0
        b enter
        c enter
        list states=assigning types=consumer
        list types=classic
        d enter
        wait 1s
        a beat
    "

    a_member_that_missed_an_answer_is_not_fenced: "
        a enter
        grow orders partitions=3
        wait 1s
        a beat
        a beat generation=2 owns=orders/0+orders/1
        a beat generation=2
        a beat generation=1 owns=
        a beat generation=4
        a enter
        x beat
        x beat group=other
    "

    silent_and_stubborn_members_are_removed: "
        a enter
        wait 1s
        b enter
        a beat
        wait 20s
        a beat
        wait 20s
        a beat
        b beat
        wait 60s
    "

    a_static_member_keeps_its_partitions_while_it_is_away: "
        s enter instance=i
        t enter instance=i
        s beat generation=-2
        wait 40s
        t enter
        s beat generation=2
        t commit generation=1
        t beat generation=-2
        wait 45s
    "

    the_assignment_follows_the_topics: "
        a enter topics=orders,refunds
        create refunds partitions=1
        wait 1s
        a beat
        delete orders
        wait 1s
        a beat
        a ack
        # A dropped topic is given up at once, without waiting for the assignor.
        a beat topics=
    "

    a_pattern_follows_the_topics: "
        a enter topics= regex=eu-[
        create eu-1 partitions=1
        create neu-1
        a enter topics= regex=eu-.*
        create eu-2 partitions=1
        wait 1s
        a beat
        a beat regex= topics=orders
    "

    the_members_choose_the_assignor: "
        create refunds
        a enter assignor=sticky
        a enter topics=orders,refunds
        b enter topics=orders,refunds assignor=range
        wait 1s
        b beat
        inspect
    "

    a_member_behind_its_epoch_commits_only_what_it_held_then: "
        a enter
        grow orders partitions=3
        wait 1s
        a beat
        a commit partitions=2
        a commit partitions=0,1 generation=2
        a commit partitions=0,2,9 generation=2
        a commit generation=4
        a commit v=8
        admin commit
        a fetch generation=3
        a fetch generation=2
        admin fetch generation=3
        admin fetch
    "

    a_new_coordinator_carries_on_a_handover: "
        a enter
        wait 1s
        b enter
        a beat
        failover
        b beat
        appends fail
        a ack
        b beat
        appends work
        a ack
        b beat
    "

    a_live_group_moves_to_the_consumer_protocol_and_back: "
        a join
        wait 3s
        a sync assign=a:orders/0+orders/1
        b enter
        describe

        # The classic member gives up a partition in two rounds, as cooperative ones do.
        a heartbeat
        a join owns=orders/0+orders/1
        a sync
        b beat
        a heartbeat
        a join owns=orders/0
        a sync
        a heartbeat
        a commit v=7
        b beat

        b beat generation=-1
        inspect
        failover
        a heartbeat
        a join
    "

    an_upgrade_waits_for_what_a_cooperative_member_still_reads: "
        a join owns=orders/0+orders/1
        wait 3s
        a sync assign=a:orders/0
        b enter
        a join owns=orders/0
        b beat
    "

    an_upgrade_sends_waiting_members_back_to_the_start: "
        a join
        b enter
        a join id= v=9
        a join v=9 protocols=sticky
        a join v=9
        b heartbeat
    "

    a_static_member_takes_its_partitions_from_one_protocol_to_the_other: "
        s join instance=i
        wait 3s
        s sync assign=s:orders/0+orders/1
        t enter instance=i
        s heartbeat
        t beat generation=-2
        u join instance=i
        describe
    "

    some_classic_groups_cannot_move: "
        w join type=connect group=workers
        x enter group=workers
        a join
        wait 3s
        a sync assign=a:orders/0 data=custom
        x enter
        x beat
        failover upgrade=false
        x enter
    "

    the_policy_can_keep_classic_members_out_or_in: "
        a enter
        failover upgrade=false downgrade=false
        b join
        failover upgrade=true
        b join
        a beat generation=-1
        wait 1s
        b heartbeat
        list types=consumer
    "

    an_empty_group_changes_its_kind_and_keeps_its_offsets: "
        admin commit offset=7
        a enter
        a beat generation=-1
        admin commit partitions=1 offset=8
        b join
        failover
        list types=classic
        admin fetch
    "
}
