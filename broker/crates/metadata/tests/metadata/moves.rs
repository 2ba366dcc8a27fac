//! Scripted reassignments, and elections that are asked for.

use insta::assert_snapshot;

use crate::script::run;

#[test]
fn a_move_ends_once_its_new_replicas_are_in_sync() {
    let script = "
        create orders 1,2,3
        move orders 4,5,3
        isr orders 1 2 3 4
        # All that a successor needs is in the image.
        take-over
        # The leader leaves in the very step that lets the last newcomer in.
        isr orders 1 2 3 4 5
        # Files are owed until their broker says that they are gone.
        kill 2
        wait 1
        start 2";
    assert_snapshot!(run(5, "min.insync.replicas=2", script));
}

#[test]
fn a_move_changes_the_replication_factor_or_only_the_order() {
    let script = "
        create orders 1
        # A replica that has never been in sync does not raise the minimum.
        move orders 1,2,3
        isr orders 1 2
        isr orders 1 2 3
        # A new order elects nobody.
        move orders 3,2,1
        elect preferred orders
        # Replicas go only when all that stay are in sync.
        isr orders 3 2
        move orders 2,1
        isr orders 3 2 1";
    assert_snapshot!(run(3, "min.insync.replicas=2", script));
}

#[test]
fn a_move_never_ends_below_the_minimum_isr() {
    let script = "
        create orders 1,2,3
        kill 2 3
        move orders 4,2,3
        # Without 1, the ISR would be 4 alone.
        isr orders 1 4
        set orders min.insync.replicas=1";
    assert_snapshot!(run(4, "min.insync.replicas=2", script));
}

#[test]
fn a_move_does_not_end_on_a_full_disk() {
    let script = "
        create orders 1,2
        kill 2
        fill 3
        move orders 1,3
        isr orders 1 3
        free 3";
    assert_snapshot!(run(3, "min.insync.replicas=2", script));
}

#[test]
fn a_dead_replica_can_be_replaced_and_deletes_its_files_if_it_returns() {
    let script = "
        create orders 1,2
        kill 2
        move orders 1,3
        isr orders 1 3
        # Deleting the topic takes over the debt.
        delete orders
        wait 1
        start 2";
    assert_snapshot!(run(3, "min.insync.replicas=2", script));
}

#[test]
fn cancelling_goes_back_to_where_the_first_move_began() {
    let script = "
        create orders 1,2
        move orders 3,4
        isr orders 1 2 3
        # 4 has never been trusted, so it goes at once. 3 has, so it stays for now.
        move orders 5,2
        cancel orders
        cancel orders";
    assert_snapshot!(run(5, "min.insync.replicas=2", script));
}

#[test]
fn cancelling_waits_while_a_new_replica_holds_what_the_old_ones_lack() {
    let script = "
        create orders 1,2
        move orders 3,4,5
        isr orders 1 2 3 4
        kill 1 2
        cancel orders
        start 1 2
        isr orders 3 4 1
        isr orders 3 4 1 2";
    assert_snapshot!(run(5, "min.insync.replicas=2", script));
}

#[test]
fn a_broker_that_gets_a_partition_back_no_longer_deletes_it() {
    let script = "
        create orders 1,2
        silence 2
        move orders 1
        move orders 1,2
        cancel orders
        # Its word on the first removal does not settle the second.
        confirm orders 2 1
        confirm orders 2 2";
    assert_snapshot!(run(2, "", script));
}

#[test]
fn bad_moves_are_refused() {
    let script = "
        create orders 1,2
        move missing 1
        move orders
        move orders 1,7
        move orders 1,1
        move-at-size orders 1
        move orders 1,2,3
        # The size that counts is the target's.
        move-at-size orders 1,2
        move-at-size orders 3,2,1";
    assert_snapshot!(run(3, "", script));
}

#[test]
fn elections_can_be_asked_for() {
    let script = "
        create orders 1,2,3
        elect preferred orders
        elect unclean orders
        elect unclean missing
        kill 1
        elect preferred orders
        start 1
        catch-up
        elect preferred orders
        move orders 4,1,2
        isr orders 1
        kill 1 2 3 4
        elect unclean orders
        # A replica that was once in sync goes before one that may be empty.
        start 4 3
        elect unclean orders";
    assert_snapshot!(run(4, "", script));
}
