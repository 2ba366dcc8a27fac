import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.GroupType;
import org.apache.kafka.common.errors.UnreleasedInstanceIdException;
import org.apache.kafka.common.errors.UnsupportedAssignorException;

/** Consumer groups whose partitions the broker assigns (KIP-848). */
final class ConsumerProtocol extends Scenario {
  private static final String CONSUMER = "group.protocol=consumer";

  ConsumerProtocol(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void uniformAssignorMovesOnlyWhatItMust() throws Exception {
    var group = own(new Members(this));
    var first = group.join(CONSUMER);
    group.settle();
    group.join(CONSUMER);
    group.settle();
    group.join(CONSUMER);
    group.settle();
    equal(Members.PARTITIONS * 2 / 3, first.revoked.get());
    equal("uniform", describeGroup().partitionAssignor());
    first.leave();
    group.settle();
    group.finish();
  }

  public void rangeAssignorGivesNeighbours() throws Exception {
    var group = own(new Members(this));
    var first = group.join(CONSUMER, "group.remote.assignor=range");
    var second = group.join(CONSUMER, "group.remote.assignor=range");
    group.settle();
    var low = Set.of(partition(0), partition(1), partition(2));
    check(List.of(first.partitions(), second.partitions()).contains(low), "" + first.partitions());
    equal("range", describeGroup().partitionAssignor());
    group.finish();
  }

  public void staticMembersRestartWithoutARebalance() throws Exception {
    var group = own(new Members(this));
    var first = group.join(CONSUMER, "group.instance.id=first");
    var second = group.join(CONSUMER, "group.instance.id=second");
    group.settle();
    var partitions = first.partitions();
    int revoked = second.revoked.get();
    first.leave();
    first = group.join(CONSUMER, "group.instance.id=first");
    group.settle();
    equal(partitions, first.partitions());
    equal(revoked, second.revoked.get());
    refusesToJoin(UnreleasedInstanceIdException.class, "group.instance.id=second");
    group.finish();
  }

  public void aLiveGroupMovesToItAndBack() throws Exception {
    var group = own(new Members(this));
    String[] classic = {ClassicGroups.QUICK_HEARTBEATS, ClassicGroups.COOPERATIVE};
    var old = group.join(classic);
    settleAs(group, GroupType.CLASSIC);
    var upgraded = group.join(CONSUMER);
    settleAs(group, GroupType.CONSUMER);
    old.leave();
    settleAs(group, GroupType.CONSUMER);
    group.join(classic);
    settleAs(group, GroupType.CONSUMER);
    upgraded.leave();
    settleAs(group, GroupType.CLASSIC);
    group.finish();
  }

  public void theBrokerMatchesAPattern() throws Exception {
    for (String topic : List.of(name + "-1", name + "-2", name + "-other")) {
      create(new NewTopic(topic, 1, (short) 3));
      send(Stream.of(new ProducerRecord<>(topic, topic)));
    }
    try (var member = consumer(CONSUMER, "group.id=" + name)) {
      member.subscribe(new SubscriptionPattern(name + "-\\d"));
      equal(Set.of(name + "-1", name + "-2"), Set.copyOf(values(poll(member, 2))));
      equal(2, member.assignment().size());
    }
  }

  public void anUnknownAssignorIsRefused() throws Exception {
    createTopic(1);
    refusesToJoin(UnsupportedAssignorException.class, "group.remote.assignor=unknown");
  }

  private void settleAs(Members group, GroupType type) throws Exception {
    group.settle();
    equal(type, describeGroup().type());
  }

  private void refusesToJoin(Class<? extends Exception> reason, String setting) throws Exception {
    try (var member = consumer(CONSUMER, "group.id=" + name, setting)) {
      member.subscribe(List.of(name));
      var joining = new FutureTask<>(() -> poll(member, 1));
      joining.run();
      refused(reason, joining);
    }
  }
}
