import java.nio.file.Path;
import java.util.List;
import org.apache.kafka.clients.admin.MemberToRemove;
import org.apache.kafka.clients.admin.RemoveMembersFromConsumerGroupOptions;

/** Consumer groups under the classic protocol, with the old and the new Java client. */
final class ClassicGroups extends Scenario {
  static final String QUICK_HEARTBEATS = "heartbeat.interval.ms=500";
  static final String COOPERATIVE =
      "partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor";
  private static final String PATIENT_SESSION = "session.timeout.ms=120000";

  ClassicGroups(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void eagerMembersGiveUpEverything() throws Exception {
    var group = own(new Members(this));
    var first = group.join(QUICK_HEARTBEATS, PATIENT_SESSION);
    group.settle();
    group.join(QUICK_HEARTBEATS, PATIENT_SESSION);
    group.settle();
    check(first.revoked.get() >= Members.PARTITIONS, "a partition was kept");
    equal("range", describeGroup().partitionAssignor());
    first.leave();
    group.settle();
    group.finish();
  }

  public void cooperativeMembersGiveUpOnlyWhatMoves() throws Exception {
    var group = own(new Members(this));
    var first = group.join(QUICK_HEARTBEATS, PATIENT_SESSION, COOPERATIVE);
    group.settle();
    var second = group.join(QUICK_HEARTBEATS, PATIENT_SESSION, COOPERATIVE);
    group.settle();
    equal(Members.PARTITIONS / 2, first.revoked.get());
    equal("cooperative-sticky", describeGroup().partitionAssignor());
    first.leave();
    group.settle();
    equal(0, second.revoked.get());
    group.finish();
  }

  public void staticMembersRestartWithoutARebalance() throws Exception {
    var group = own(new Members(this));
    var leader = joinAs(group, "leader");
    group.settle();
    var other = joinAs(group, "other");
    group.settle();
    var partitions = leader.partitions();
    int revoked = other.revoked.get();

    leader.leave();
    leader = joinAs(group, "leader");
    group.settle();
    equal(partitions, leader.partitions());
    equal(revoked, other.revoked.get());

    leader.leave();
    var removal = new RemoveMembersFromConsumerGroupOptions(List.of(new MemberToRemove("leader")));
    admin().removeMembersFromConsumerGroup(name, removal).all().get();
    group.settle();
    group.finish();
  }

  private static Members.Member joinAs(Members group, String instance) {
    return group.join(QUICK_HEARTBEATS, PATIENT_SESSION, "group.instance.id=" + instance);
  }
}
