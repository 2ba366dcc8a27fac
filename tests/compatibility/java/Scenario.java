import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.ConsumerGroupDescription;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** What every scenario starts with. It uses only calls that both the old and the new client have. */
abstract class Scenario extends Checks implements AutoCloseable {
  static final Duration POLL = Duration.ofMillis(100);

  /** Unique to the scenario, for its topic and its group. */
  final String name;

  final Path folder;

  /** The shared brokers, unless the scenario has moved to its own. */
  String bootstrap;

  private final List<AutoCloseable> owned = new ArrayList<>();
  private Admin admin;

  Scenario(String name, String bootstrap, Path folder) {
    this.name = name;
    this.bootstrap = bootstrap;
    this.folder = folder;
  }

  /** Has it closed when the scenario ends. */
  <T extends AutoCloseable> T own(T resource) {
    owned.add(0, resource);
    return resource;
  }

  /** Points the helpers below at other brokers. */
  Brokers use(Brokers brokers) {
    bootstrap = brokers.bootstrap();
    admin = null;
    return brokers;
  }

  /** For a scenario that stops brokers, changes their settings or reads their files. */
  Brokers ownBrokers(String... settings) throws Exception {
    return use(own(Brokers.three(folder.resolve("brokers"), settings)));
  }

  Admin admin() {
    if (admin == null) {
      admin = own(Admin.create(clientSettings()));
    }
    return admin;
  }

  KafkaProducer<String, String> producer(String... settings) {
    return new KafkaProducer<>(
        clientSettings("acks=all", settings), new StringSerializer(), new StringSerializer());
  }

  KafkaConsumer<String, String> consumer(String... settings) {
    var all = clientSettings("auto.offset.reset=earliest enable.auto.commit=false", settings);
    return new KafkaConsumer<>(all, new StringDeserializer(), new StringDeserializer());
  }

  void createTopic(int partitions, String... configs) throws Exception {
    create(new NewTopic(name, Optional.of(partitions), Optional.empty()).configs(pairs(configs)));
  }

  /** One partition on these brokers, led by the first. */
  void createTopicOn(List<Integer> replicas, String... configs) throws Exception {
    create(new NewTopic(name, Map.of(0, replicas)).configs(pairs(configs)));
  }

  void create(NewTopic topic) throws Exception {
    admin().createTopics(List.of(topic)).all().get();
    awaitTopic(topic.name());
  }

  void awaitTopic(String topic) throws Exception {
    for (String broker : bootstrap.split(",")) {
      eventually(() -> check(BrokerView.of(broker).hasTopic(topic), broker + " lacks " + topic));
    }
  }

  TopicPartition partition(int index) {
    return new TopicPartition(name, index);
  }

  void produce(int partition, List<String> values) throws Exception {
    send(values.stream().map(value -> new ProducerRecord<String, String>(name, partition, null, value)));
  }

  List<RecordMetadata> send(Stream<ProducerRecord<String, String>> records, String... settings)
      throws Exception {
    try (var producer = producer(settings)) {
      var results = new ArrayList<RecordMetadata>();
      for (var result : records.map(producer::send).toList()) {
        results.add(result.get());
      }
      return results;
    }
  }

  /** The first records of a partition. */
  List<ConsumerRecord<String, String>> read(int partition, int count) {
    try (var consumer = consumer()) {
      consumer.assign(List.of(partition(partition)));
      return poll(consumer, count);
    }
  }

  /** At least this many records. */
  static List<ConsumerRecord<String, String>> poll(KafkaConsumer<String, String> consumer, int count) {
    var records = new ArrayList<ConsumerRecord<String, String>>();
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (records.size() < count) {
      check(System.nanoTime() < deadline, "got only " + records.size() + " of " + count + " records");
      consumer.poll(POLL).forEach(records::add);
    }
    return records;
  }

  static List<String> values(List<ConsumerRecord<String, String>> records) {
    return records.stream().map(ConsumerRecord::value).toList();
  }

  /** Values that show their own order. */
  static List<String> numbered(int from, int to) {
    return IntStream.range(from, to).mapToObj(Integer::toString).toList();
  }

  Map<TopicPartition, Long> committed(String group) throws Exception {
    var offsets = new HashMap<TopicPartition, Long>();
    var found = admin().listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
    found.forEach((partition, offset) -> offsets.put(partition, offset.offset()));
    return offsets;
  }

  ConsumerGroupDescription describeGroup() throws Exception {
    return admin().describeConsumerGroups(List.of(name)).all().get().get(name);
  }

  Config topicConfig(String topic) throws Exception {
    var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    return admin().describeConfigs(List.of(resource)).all().get().get(resource);
  }

  /** Splits `key=value` words. */
  static Map<String, String> pairs(String... words) {
    var pairs = new HashMap<String, String>();
    Stream.of(words).map(word -> word.split("=", 2)).forEach(pair -> pairs.put(pair[0], pair[1]));
    return pairs;
  }

  /** What every client of the helpers above starts from. */
  Map<String, Object> clientSettings() {
    return new HashMap<>(Map.of("bootstrap.servers", bootstrap));
  }

  private Map<String, Object> clientSettings(String defaults, String... settings) {
    var all = clientSettings();
    all.putAll(pairs(defaults.split(" ")));
    all.putAll(pairs(settings));
    return all;
  }

  @Override
  public void close() {
    Throwable first = null;
    for (AutoCloseable resource : owned) {
      try {
        resource.close();
      } catch (Exception | AssertionError error) {
        first = Objects.requireNonNullElse(first, error);
      }
    }
    if (first != null) {
      throw new Fatal("the scenario did not end well", first);
    }
  }
}
