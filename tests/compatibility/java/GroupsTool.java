import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.ProducerRecord;

/** kafka-consumer-groups.sh and kafka-groups.sh, on groups of both protocols */
final class GroupsTool extends ToolScenario {
  private static final String OFFSETS_HEADER =
      "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\n";

  GroupsTool(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void managesAClassicGroup() throws Exception {
    manage("classic", "Classic", "range");
  }

  public void managesAConsumerGroup() throws Exception {
    manage("consumer", "Consumer", "uniform");
  }

  public void saysThatAGroupIsUnknown() {
    groups("--describe --group NAME").shows("Error: *GroupIdNotFoundException*");
    groups("--delete --group NAME").shows("* could not be deleted due to: *GroupIdNotFoundException*");
  }

  private void manage(String protocol, String type, String assignor) throws Exception {
    createTopic(2, "retention.ms=-1");
    for (int partition : List.of(0, 1)) {
      var seconds = LongStream.range(0, 10).boxed();
      send(seconds.map(second -> new ProducerRecord<>(name, partition, 1000 * second, "key", "value")));
    }
    try (var member = consumer("group.id=" + name, "client.id=reader", "group.protocol=" + protocol)) {
      member.subscribe(List.of(name));
      poll(member, 20);
      member.commitSync(
          Map.of(partition(0), new OffsetAndMetadata(4), partition(1), new OffsetAndMetadata(10)));
      describeWhileActive(type, assignor);
      refuseWhileActive();
    }
    eventually(() -> groups("--list --state empty").shows("NAME Empty"));
    reset();
    delete();
  }

  private void describeWhileActive(String type, String assignor) throws Exception {
    eventually(() -> groups("--list --state stable --type " + type).shows("NAME " + type + " Stable"));
    run(Tool.GROUPS, "--list").shows("NAME " + type + " consumer");
    groups("--describe --group NAME")
        .prints(OFFSETS_HEADER + "NAME NAME 0 4 10 6 * /127.* reader\nNAME NAME 1 10 10 0 * /127.* reader");
    groups("--describe --group NAME --state").shows("NAME *:9092 (*) " + assignor + " Stable 1");
    groups("--describe --group NAME --members --verbose").shows("NAME * /127.* reader 2 * NAME:0,1 *");
  }

  private void refuseWhileActive() {
    groups("--reset-offsets --group NAME --topic NAME --to-earliest --execute")
        .shows("Error: Assignments can only be reset if the group 'NAME' is inactive*");
    groups("--delete-offsets --group NAME --topic NAME:0").shows("NAME 0 Error: *subscribed*");
    groups("--delete --group NAME").shows("* could not be deleted due to: *GroupNotEmptyException*");
  }

  private void reset() throws Exception {
    resets("--to-earliest --dry-run", 0, 0);
    equal(Map.of(partition(0), 4L, partition(1), 10L), committed(name));
    resets("--shift-by -3 --execute", 1, 7);
    resets("--to-latest --execute", 10, 10);
    resets("--to-datetime 1970-01-01T00:00:04.500Z --execute", 5, 5);
    groups("--describe --group NAME")
        .shows(OFFSETS_HEADER + "NAME NAME 0 5 10 5 - - -\nNAME NAME 1 5 10 5 - - -");
  }

  private void resets(String how, long first, long second) {
    groups("--reset-offsets --group NAME --topic NAME " + how)
        .prints("GROUP TOPIC PARTITION NEW-OFFSET\nNAME NAME 0 " + first + "\nNAME NAME 1 " + second);
  }

  private void delete() throws Exception {
    groups("--delete-offsets --group NAME --topic NAME:0").shows("NAME 0 Successful");
    equal(Map.of(partition(1), 5L), committed(name));
    groups("--delete --group NAME").prints("Deletion of requested consumer groups ('NAME') was successful.");
    groups("--list").lacks("NAME");
    equal(Map.of(), committed(name));
  }

  private Output groups(String arguments) {
    return run(Tool.CONSUMER_GROUPS, "--timeout " + PATIENCE.toMillis() + " " + arguments);
  }
}
