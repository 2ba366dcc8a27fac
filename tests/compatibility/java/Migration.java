import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;

/** The steps of docs/migration.md, with the properties on that page, from a real Kafka. */
final class Migration extends Scenario {
  private static final Path GUIDE = Path.of("docs/migration.md");
  private static final String ORDERS = "orders";
  private static final List<TopicPartition> PARTITIONS =
      List.of(new TopicPartition(ORDERS, 0), new TopicPartition(ORDERS, 1));

  Migration(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void topicsConfigsAndGroupsMoveFromKafka() throws Exception {
    Brokers target = own(Brokers.three(folder.resolve("target")));
    Brokers source = use(own(new Brokers(Brokers.Make.KAFKA, 1, folder.resolve("source"))));
    fillTheSource();
    Child mirrorMaker = startMirrorMaker(source, target);

    use(target);
    awaitCopied(mirrorMaker, 45);
    equal("3600000", topicConfig(ORDERS).get("retention.ms").value());
    awaitTopic("customers");
    equal("compact", topicConfig("customers").get("cleanup.policy").value());

    // The applications are still at work on Kafka.
    use(source);
    write(100, 200);
    var change = new AlterConfigOp(new ConfigEntry("retention.ms", "7200000"), AlterConfigOp.OpType.SET);
    var orders = new ConfigResource(ConfigResource.Type.TOPIC, ORDERS);
    admin().incrementalAlterConfigs(Map.of(orders, List.of(change))).all().get();
    equal(numbered(10, 200), consumeUpTo("billing", 199));
    commit("audit", 75);

    use(target);
    awaitCopied(mirrorMaker, 95);
    eventually(() -> equal(atEach(95), committed("billing")));
    eventually(() -> equal(Set.copyOf(PARTITIONS), committed("audit").keySet()));
    eventually(() -> equal("7200000", topicConfig(ORDERS).get("retention.ms").value()));
    mirrorMaker.stop();
    compareRecords(source, target);
    equal(Set.of(ORDERS, "customers"), topicsOf(source).collect(Collectors.toSet()));
    var copies = topicsOf(target).filter(topic -> !topic.endsWith(".internal"));
    equal(Set.of(ORDERS, "customers", "heartbeats"), copies.collect(Collectors.toSet()));

    // A group that had caught up resumes exactly. One that lagged may read again, and misses nothing.
    use(target);
    write(200, 210);
    equal(numbered(200, 210), consumeUpTo("billing", 209));
    List<String> audited = consumeUpTo("audit", 209);
    check(audited.containsAll(numbered(150, 210)), "audit got only " + audited);
  }

  /** Deleted and aborted records make the offsets differ between the clusters. */
  private void fillTheSource() throws Exception {
    create(new NewTopic(ORDERS, 2, (short) 1).configs(pairs("retention.ms=3600000")));
    create(new NewTopic("customers", 1, (short) 1).configs(pairs("cleanup.policy=compact")));
    write(0, 100);
    var start = RecordsToDelete.beforeOffset(5);
    admin().deleteRecords(Map.of(PARTITIONS.get(0), start, PARTITIONS.get(1), start)).all().get();
    try (var producer = producer("transactional.id=aborter")) {
      producer.initTransactions();
      producer.beginTransaction();
      producer.send(new ProducerRecord<>(ORDERS, 0, "key", "aborted")).get();
      producer.abortTransaction();
    }
    commit("billing", 5);
    commit("audit", 5);
  }

  private Child startMirrorMaker(Brokers source, Brokers target) throws IOException {
    String properties = Files.readString(GUIDE).split("```properties\n")[1].split("```")[0];
    Path file = Files.writeString(folder.resolve("migration.properties"), properties);
    String names = source.host(0) + " kafka\n" + target.host(0) + " main-bootstrap\n";
    String hosts = "-Djdk.net.hosts.file=" + Files.writeString(folder.resolve("hosts"), names);
    String main = "org.apache.kafka.connect.mirror.MirrorMaker";
    var command = Child.javaWith(Suite.CONNECTORS + "/*", hosts, main, file.toString());
    return own(new Child(command, folder.resolve("mirror-maker.log")));
  }

  private void awaitCopied(Child mirrorMaker, long perPartition) throws Exception {
    within(
        START_PATIENCE,
        () -> {
          mirrorMaker.ensureRunning();
          check(admin().listTopics().names().get().contains(ORDERS), "MirrorMaker has created no topic");
        });
    awaitTopic(ORDERS);
    try (var consumer = consumer()) {
      eventually(
          () -> {
            mirrorMaker.ensureRunning();
            equal(atEach(perPartition), consumer.endOffsets(PARTITIONS));
          });
    }
  }

  private void compareRecords(Brokers source, Brokers target) {
    var contents = new ArrayList<List<String>>();
    for (Brokers brokers : List.of(source, target)) {
      use(brokers);
      try (var consumer = consumer("isolation.level=read_committed")) {
        consumer.assign(PARTITIONS);
        var records = poll(consumer, 190).stream().sorted(Comparator.comparing(ConsumerRecord::partition));
        contents.add(records.map(Migration::content).toList());
      }
    }
    equal(contents.get(0), contents.get(1));
  }

  private Stream<String> topicsOf(Brokers brokers) throws Exception {
    use(brokers);
    return admin().listTopics().names().get().stream();
  }

  private static String content(ConsumerRecord<String, String> record) {
    return List.of(record.partition(), record.timestamp(), record.key(), record.value(), record.headers())
        .toString();
  }

  /** Even numbers go to partition 0, and odd ones to partition 1. */
  private void write(int from, int to) throws Exception {
    send(IntStream.range(from, to).mapToObj(Migration::order));
  }

  private static ProducerRecord<String, String> order(int number) {
    var record = new ProducerRecord<>(ORDERS, number % 2, "key-" + number, "" + number);
    record.headers().add("origin", "shop".getBytes(UTF_8));
    return record;
  }

  /** Reads as a member of the group, commits, and returns what it got in numeric order. */
  private List<String> consumeUpTo(String group, int last) {
    var values = new ArrayList<String>();
    try (var member =
        consumer("group.id=" + group, "auto.offset.reset=none", "isolation.level=read_committed")) {
      member.subscribe(List.of(ORDERS));
      while (!values.containsAll(numbered(last - 1, last + 1))) {
        values.addAll(values(poll(member, 1)));
      }
      member.commitSync();
    }
    values.sort(Comparator.comparing(Integer::valueOf));
    return values;
  }

  private void commit(String group, long offset) throws Exception {
    var position = new OffsetAndMetadata(offset);
    var offsets = Map.of(PARTITIONS.get(0), position, PARTITIONS.get(1), position);
    admin().alterConsumerGroupOffsets(group, offsets).all().get();
  }

  private static Map<TopicPartition, Long> atEach(long offset) {
    return Map.of(PARTITIONS.get(0), offset, PARTITIONS.get(1), offset);
  }
}
