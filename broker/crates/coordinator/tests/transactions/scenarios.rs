//! Short scripts, each with its transcript in `snapshots/`.
//!
//! The transactional id is `t`. Transactions time out after 60s, and ids expire after an hour.
//! `init` comes from a new producer, and `renew` from one that has an epoch. `mark` has the leaders
//! answer for the markers.

macro_rules! scenarios {
    ($($name:ident: $script:literal)*) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
                insta::assert_snapshot!($crate::script::transcript($script));
            });
        }
    )*};
}

scenarios! {
    a_commit_is_stored_then_marked_then_complete: "
        a init
        describe
        a add orders-0 orders-1
        wait 1s
        a add orders-1 audit-0
        # Nothing new. It is stored again, which a deposed coordinator could not do.
        a add orders-0
        a commit
        mark orders-0 orders-1
        describe
        mark
        describe

        # A retry succeeds, and the other outcome does not.
        # It is stored again, which a deposed coordinator could not do.
        a commit
        a abort
    "

    nothing_leaves_before_its_record_is_committed: "
        a init
        commits wait
        a add orders-0
        a add orders-0
        a verify orders-0
        commits resume
        commits wait
        a commit
        commits resume
    "

    the_next_request_waits_for_the_markers: "
        a init
        a add orders-0
        a commit
        a add orders-1
        a add orders-2
        mark

        # It waits only so long, and later ones not at all.
        a abort
        a add orders-0
        wait 250ms
        a add orders-0
        mark
        a add orders-0
    "

    under_v2_each_transaction_has_its_own_epoch: "
        a init
        a add orders-0 v2
        a commit v2
        # The answer was lost.
        a commit v2 as=1/0
        mark
        a abort v2 as=1/0
        # A late write.
        a add orders-0 v2 as=1/0

        # With nothing added there is nothing to commit, but an abort still raises the epoch.
        a commit v2
        a abort v2
        a abort v2 as=1/1
        a abort v2 as=1/0
    "

    a_leader_verifies_only_partitions_of_the_open_transaction: "
        a verify orders-0
        a init
        a verify orders-0
        a add orders-0
        a verify orders-0
        a verify orders-0 orders-1
        a verify orders-0 as=1/1
        a verify orders-0 as=2/0
        a abort
        a verify orders-0
        mark
        a verify orders-0
    "

    a_new_producer_aborts_and_fences_the_old_one: "
        a init
        a add orders-0
        b init
        a commit
        mark
        a add orders-0
        a abort v2

        # A fenced producer cannot disturb its successor.
        b add orders-0
        a renew
        b commit
    "

    a_producer_renews_its_epoch_after_an_error: "
        a init
        a renew
        # The answer was lost, and the retry reaches another coordinator.
        failover
        a renew as=1/0
        a add orders-0
        a renew
        mark
        a renew as=1/0
        a renew as=7/2

        # An id that has expired starts afresh.
        wait 3600s
        a renew
    "

    a_transaction_times_out_from_its_first_partition: "
        a init timeout=10s
        wait 100s
        a add orders-0
        wait 6s
        a add orders-1
        failover
        wait 3999ms
        wait 1ms
        mark
        a commit
        a commit v2

        # Nobody has taken over, so the producer may go on.
        a renew
    "

    a_producer_gets_a_new_id_when_its_epochs_run_out: "
        a init
        skip to epoch 32765
        a renew
        a renew as=1/32765
        a renew
        a renew as=1/32766

        # The markers need the old id, and the producer has the new one at once.
        skip to epoch 32766
        a add orders-0 v2
        a commit v2
        failover
        a commit v2 as=2/32766
        a add orders-1 v2
        mark

        skip to epoch 32766
        b init
        mark
    "

    markers_are_repeated_until_they_are_written: "
        a init
        a add orders-0 orders-1 orders-2
        a commit
        mark error=NOT_LEADER_OR_FOLLOWER
        mark error=TRANSACTION_COORDINATOR_FENCED
        mark orders-0

        # Neither the timeout nor expiry touches a decided transaction.
        wait 7200s
        failover
        mark orders-0 orders-1
        mark error=INVALID_PRODUCER_EPOCH
    "

    a_failed_append_leaves_no_trace: "
        appends fail
        a init
        describe
        appends work
        a init timeout=10s
        a add orders-0
        appends fail
        a commit
        b init
        describe

        # What no client retries, the coordinator does.
        wait 20s
        appends work
        wait 500ms
        b init
        appends fail
        mark
        appends work
        wait 500ms
    "

    an_idle_id_expires: "
        a init
        wait 3000s
        a add orders-0
        a commit
        mark
        failover
        wait 3599s
        wait 1s
        describe
        a add orders-0
    "

    bad_requests_are_refused: "
        a init id=
        a init timeout=0s
        a init timeout=901s
        a commit
        a init timeout=900s
        a commit
        a abort
        a add orders-0 as=9/0
        a abort as=1/1
    "

    transactions_are_listed_by_state_producer_age_and_name: "
        a init id=pay.eu
        b init id=pay.us
        c init id=ship
        a add orders-0 id=pay.eu
        wait 10s
        c add orders-0 id=ship
        list
        list states=Ongoing,Dead,ongoing
        list states=ongoing
        list producers=2,3
        list states=Ongoing older=9s
        list states=Ongoing older=10s
        list pattern=pay.*
        list pattern=pay
        list pattern=(
    "
}
