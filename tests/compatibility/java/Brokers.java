import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A cluster of either make. Each broker has a loopback address to itself, and a rack. */
final class Brokers extends Checks implements AutoCloseable {
  enum Make {
    KAFKA,
    KLAMM
  }

  /** What a broker has on top of the usual, given its id and its address. */
  interface Extras {
    String settings(int id, String host) throws Exception;

    /** Each with a comma before it. */
    default String listeners(String host) {
      return "";
    }
  }

  static Make underTest;

  private static final AtomicInteger CLUSTERS = new AtomicInteger();

  /** Leaders move only when a scenario makes them, and groups and the cleaner react quickly. */
  private static final String SETTINGS =
      """
      auto.leader.rebalance.enable=false
      broker.session.timeout.ms=60000
      replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector
      offsets.topic.num.partitions=3
      offsets.commit.timeout.ms=30000
      group.initial.rebalance.delay.ms=0
      group.consumer.heartbeat.interval.ms=500
      group.consumer.min.heartbeat.interval.ms=500
      log.cleaner.backoff.ms=500
      log.cleaner.dedupe.buffer.size=2097152
      """;

  private final int number = CLUSTERS.incrementAndGet();
  private final Make make;
  private final Path folder;
  private final Extras extras;
  private final Child[] processes;

  static Brokers three(Path folder, String... extraSettings) throws Exception {
    return new Brokers(underTest, 3, folder, extraSettings);
  }

  Brokers(Make make, int size, Path folder, String... extraSettings) throws Exception {
    this(make, size, folder, (id, host) -> String.join("\n", extraSettings));
  }

  Brokers(Make make, int size, Path folder, Extras extras) throws Exception {
    this.extras = extras;
    this.make = make;
    this.folder = Files.createDirectories(folder);
    processes = new Child[size];
    try {
      for (int id = 0; id < size; id++) {
        configure(id);
        spawn(id);
      }
      for (int id = 0; id < size; id++) {
        awaitPeers(id, size);
      }
    } catch (Exception | AssertionError error) {
      running().forEach(Child::close);
      throw error;
    }
  }

  String host(int id) {
    return "127.0." + number + "." + (10 + id);
  }

  String bootstrap() {
    return bootstrap(9092);
  }

  String bootstrap(int port) {
    var ids = IntStream.range(0, processes.length);
    return ids.mapToObj(id -> host(id) + ":" + port).collect(Collectors.joining(","));
  }

  Path data(int id) {
    return folder.resolve("data-" + id);
  }

  /** With SIGTERM. */
  void stop(int id) throws InterruptedException {
    processes[id].stop();
    processes[id] = null;
  }

  void kill(int id) {
    processes[id].kill();
    processes[id] = null;
  }

  void start(int id) throws Exception {
    start(List.of(id));
  }

  void start(List<Integer> ids) throws Exception {
    for (int id : ids) {
      spawn(id);
    }
    for (int id : ids) {
      awaitPeers(id, running().size());
    }
  }

  String log(int id) {
    return processes[id].output();
  }

  private List<Child> running() {
    return Stream.of(processes).filter(Objects::nonNull).toList();
  }

  private void awaitPeers(int id, int count) throws Exception {
    within(
        START_PATIENCE,
        () -> {
          running().forEach(Child::ensureRunning);
          equal(count, BrokerView.of(host(id) + ":9092").brokers());
        });
  }

  private Path settingsFile(int id) {
    return folder.resolve("broker-" + id + ".properties");
  }

  private void spawn(int id) throws IOException {
    String file = settingsFile(id).toString();
    var command =
        switch (make) {
          case KAFKA -> Child.java("kafka.Kafka", file);
          case KLAMM -> new ProcessBuilder(System.getProperty("klamm.broker"), file);
        };
    processes[id] = new Child(command, folder.resolve("broker-" + id + ".log"));
  }

  private void configure(int id) throws Exception {
    String common =
        """
        node.id=%1$d
        broker.rack=rack-%1$d
        log.dirs=%2$s
        default.replication.factor=%3$d
        offsets.topic.replication.factor=%3$d
        """
            .formatted(id, data(id), processes.length);
    String own = make == Make.KAFKA ? kafkaSettings(id) : klammSettings(id);
    Files.writeString(settingsFile(id), SETTINGS + common + own + extras.settings(id, host(id)));
    if (make == Make.KAFKA) {
      String file = settingsFile(id).toString();
      Tool.STORAGE.run("", List.of("format", "-t", "a2xhbW0tY29tcGF0aWJsZQ", "-c", file)).succeeds();
    }
  }

  private String klammSettings(int id) {
    return """
        listeners=PLAINTEXT://%1$s:9092%3$s
        http.listener=%1$s:9404
        metadata.store=dir:%2$s
        """
        .formatted(host(id), folder.resolve("metadata"), extras.listeners(host(id)));
  }

  /** Node 0 is the only controller, so that a scenario may stop both others at once. */
  private String kafkaSettings(int id) {
    return """
        process.roles=broker%s
        listeners=PLAINTEXT://%s:9092%s%s
        controller.listener.names=CONTROLLER
        controller.quorum.voters=0@%s:9093
        transaction.state.log.num.partitions=1
        transaction.state.log.replication.factor=1
        transaction.state.log.min.isr=1
        """
        .formatted(
            id == 0 ? ",controller" : "",
            host(id),
            extras.listeners(host(id)),
            id == 0 ? ",CONTROLLER://" + host(0) + ":9093" : "",
            host(0));
  }

  /** Fails if a broker has ended by itself or panicked. */
  @Override
  public void close() {
    try {
      for (Child broker : running()) {
        broker.ensureRunning();
        check(!broker.output().contains("panicked at"), "a broker panicked: see " + folder);
      }
    } finally {
      running().forEach(Child::close);
    }
  }
}
