//! Offsets committed within transactions. `t` stands for the transactions' coordinator.

use crate::script::scenarios;

scenarios! {
    pending_offsets_count_once_their_transaction_commits: "
        a commit offset=1
        a commit offset=2 partitions=0,1 producer=7
        a fetch
        a fetch stable=true
        failover
        a fetch stable=true topic=orders partitions=0,1
        appends fail
        t commits producer=7
        appends work
        a fetch
        t commits producer=7
        a fetch stable=true

        a commit offset=3 producer=7
        t aborts producer=7
        # A marker that is sent again finds nothing to commit.
        t commits producer=7
        a fetch stable=true
        failover
        a fetch stable=true
    "

    the_later_record_wins_whichever_transaction_ends_first: "
        a commit offset=1 producer=7
        a commit offset=2
        t commits producer=7
        a fetch

        a commit offset=3 producer=7
        a commit offset=4 producer=8
        t commits producer=8
        a fetch stable=true
        t commits producer=7
        a fetch stable=true

        a commit offset=5 producer=7
        a commit offset=6 producer=8
        t aborts producer=8
        t commits producer=7
        failover
        a fetch stable=true
    "

    a_producer_commits_for_a_classic_member_of_the_current_generation: "
        a commit producer=7 generation=1
        a commit producer=7 generation=1 v=6
        a join
        wait 3s
        # Unlike the member itself, it need not wait for the assignment.
        a commit producer=7
        a sync
        a commit producer=7 generation=0
        b commit producer=7 generation=1 id=nobody
        b commit producer=7 v=2
        # Its commits do not keep the member alive.
        wait 6s
        a commit producer=7
        wait 5s
    "

    a_producer_commits_for_a_consumer_that_owns_the_partitions: "
        a enter
        a ack
        a commit producer=7 v=3
        a commit producer=7 generation=9
        a commit producer=7 generation=9 v=6
        a commit producer=7 generation=0
        b commit producer=7 generation=2 id=nobody
        b commit producer=7
        a commit producer=7 partitions=0,5 metadata=far-too-long
    "

    pending_offsets_do_not_expire_and_are_deleted_with_the_rest: "
        a commit offset=1
        a commit offset=2 producer=7
        a commit offset=3 producer=7 group=h
        wait 5000s
        list
        admin delete-offsets
        admin delete-group group=h
        t commits producer=7
        a fetch stable=true topic=orders
        list
    "

    a_deleted_topic_takes_no_offset_that_is_pending_for_its_successor: "
        a commit offset=1
        delete orders
        create orders
        a commit offset=2 producer=7
        clean
        t commits producer=7
        a fetch
    "
}
