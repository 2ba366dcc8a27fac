//! Deleting groups and offsets, and their expiry. Offsets are kept for an hour, and a sweep runs
//! every 600s.

use crate::script::scenarios;

scenarios! {
    only_an_empty_group_is_deleted: "
        admin delete-group
        a join
        wait 3s
        a sync
        a commit partitions=0,1
        admin delete-group
        a leave
        appends fail
        admin delete-group
        appends work
        admin delete-group
        list

        b enter
        admin delete-group
        b beat generation=-1
        admin delete-group
        list
    "

    offsets_are_deleted_only_from_topics_that_no_member_reads: "
        admin delete-offsets
        admin delete-offsets group=
        create refunds
        admin commit topic=refunds partitions=0,1
        a join
        admin delete-offsets
        admin delete-offsets topic=refunds partitions=0,0,2
        admin delete-offsets topic=absent
        b enter topics= regex=ref.*
        admin delete-offsets topic=refunds partitions=1

        w join group=workers type=connect
        admin delete-offsets group=workers
    "

    offsets_without_members_expire_one_by_one: "
        admin commit partitions=0
        wait 1000s
        admin commit partitions=1
        admin commit group=brief v=4 retention=100
        failover
        wait 4000s
        list
    "

    a_classic_group_keeps_its_offsets_until_it_has_been_empty_for_the_retention: "
        create refunds
        a join session=1800
        wait 3s
        a sync
        a commit
        a commit topic=refunds
        wait 1500s
        a heartbeat
        wait 1500s
        a heartbeat
        wait 1500s
        a leave
        wait 3000s
        admin fetch
        wait 1000s
    "

    a_consumer_group_goes_with_its_last_offset: "
        a enter
        a commit
        wait 4000s
        list
    "
}
