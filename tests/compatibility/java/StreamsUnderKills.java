import static org.apache.kafka.common.IsolationLevel.READ_COMMITTED;
import static org.apache.kafka.common.IsolationLevel.READ_UNCOMMITTED;

import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TransactionDescription;
import org.apache.kafka.clients.admin.TransactionState;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.TopicPartition;

/** Kafka Streams counts exactly once while its instances and the brokers get kill -9. */
final class StreamsUnderKills extends Scenario {
  private enum Kill {
    /** It comes back with its state, and fences its former self. */
    INSTANCE,
    /** It comes back with nothing, and its former self's transaction has to time out. */
    INSTANCE_AND_ITS_STATE,
    TRANSACTION_COORDINATOR,
    GROUP_COORDINATOR,
    OUTPUT_LEADER,
    ALL_BROKERS
  }

  /** Longer than a transaction, so that a kill may fall in any of its steps. */
  private static final int LONGEST_DELAY_MS = 600;

  private static final int LONGEST_OUTAGE_MS = 2000;

  /** A kill that hits no work under way is made again, this many times in all. */
  private static final int MOST_MISSES = 12;

  private final String output = name + "-counts";
  private final List<WordCounterInstance> instances = new ArrayList<>();
  private Brokers brokers;
  private WordFeed feed;
  private WordCounts counts;

  StreamsUnderKills(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void countsExactlyOnce() throws Exception {
    var given = Optional.ofNullable(System.getenv("STREAMS_SEED"));
    long seed = given.map(Long::parseLong).orElseGet(() -> new Random().nextLong(1_000_000));
    Suite.REPORT.println(name + " has STREAMS_SEED=" + seed);
    start(seed);
    killInRandomOrder(new Random(seed));
    awaitWork();

    Map<String, Long> expected = feed.finish();
    await(() -> counts.reach(feed.sent()));
    equal(expected, counts.latest);
    for (var instance : instances) {
      instance.process().stop();
    }
    checkWhatTheLogsHold(expected);
  }

  private void start(long seed) throws Exception {
    brokers = ownBrokers("min.insync.replicas=2", "broker.session.timeout.ms=9000");
    createTopic(WordFeed.PARTITIONS);
    create(new NewTopic(output, Optional.of(WordFeed.PARTITIONS), Optional.empty()));
    for (String instance : List.of("first", "second")) {
      instances.add(own(new WordCounterInstance(bootstrap, name, folder.resolve(instance))));
    }
    counts = committedCounts();
    var producer = producer("linger.ms=50", "delivery.timeout.ms=" + START_PATIENCE.toMillis());
    feed = own(new WordFeed(producer, name, seed, counts::updates));
  }

  private void killInRandomOrder(Random random) throws Exception {
    var plan = new ArrayList<>(List.of(Kill.values()));
    Collections.shuffle(plan, random);
    for (int step = 0; step < plan.size(); step++) {
      check(step < Kill.values().length + MOST_MISSES, "too many kills hit no work");
      awaitWork();
      Kill kill = plan.get(step);
      boolean hit =
          switch (kill) {
            case INSTANCE, INSTANCE_AND_ITS_STATE -> killInstance(kill, random);
            default -> killBrokers(brokersFor(kill, random), random);
          };
      String outcome = hit ? "hit" : "missed";
      System.out.println(Instant.now() + " " + kill + " " + outcome + " at " + counts.updates() + " words");
      if (!hit) {
        plan.add(kill);
      }
    }
  }

  /** Until the application has counted more than the words sent so far, and each instance is at work. */
  private void awaitWork() throws Exception {
    int next = feed.sent() + 1;
    await(() -> counts.reach(next));
    for (var instance : instances) {
      await(() -> equal(TransactionState.ONGOING, transactionOf(instance).state()));
    }
  }

  /** Returns whether it left a transaction open in the output. */
  private boolean killInstance(Kill kill, Random random) throws Exception {
    var victim = instances.get(random.nextInt(instances.size()));
    Thread.sleep(random.nextInt(LONGEST_DELAY_MS));
    victim.process().kill();
    var left = transactionOf(victim);
    boolean hasCounts = left.topicPartitions().stream().anyMatch(each -> each.topic().equals(output));
    if (kill == Kill.INSTANCE) {
      victim.start();
    } else {
      victim.startAfresh();
    }
    return hasCounts && left.state() == TransactionState.ONGOING;
  }

  private List<Integer> brokersFor(Kill kill, Random random) throws Exception {
    return switch (kill) {
      case TRANSACTION_COORDINATOR ->
          List.of(transactionOf(instances.get(random.nextInt(instances.size()))).coordinatorId());
      case GROUP_COORDINATOR -> List.of(describeGroup().coordinator().id());
      case OUTPUT_LEADER -> {
        var topic = admin().describeTopics(List.of(output)).allTopicNames().get().get(output);
        var leaders = topic.partitions().stream().flatMap(each -> Stream.ofNullable(each.leader())).toList();
        yield List.of(leaders.get(random.nextInt(leaders.size())).id());
      }
      default -> List.of(0, 1, 2);
    };
  }

  /** Returns whether words were waiting to be counted when the brokers died. */
  private boolean killBrokers(List<Integer> victims, Random random) throws Exception {
    Thread.sleep(random.nextInt(LONGEST_DELAY_MS));
    int sent = feed.sent();
    victims.forEach(brokers::kill);
    counts.poll();
    boolean hit = counts.updates() < sent;
    Thread.sleep(random.nextInt(LONGEST_OUTAGE_MS));
    brokers.start(victims);
    return hit;
  }

  /** No transaction hangs, a new reader gets the same counts, and it has aborted ones to skip. */
  private void checkWhatTheLogsHold(Map<String, Long> expected) throws Exception {
    for (String topic : List.of(output, name + "-store-repartition", name + "-store-changelog")) {
      eventually(() -> equal(ends(topic, READ_UNCOMMITTED), ends(topic, READ_COMMITTED)));
    }
    WordCounts again = committedCounts();
    eventually(() -> again.reach(feed.sent()));
    equal(expected, again.latest);
    try (var everything = consumer()) {
      everything.assign(WordCounts.partitionsOf(output));
      poll(everything, feed.sent() + 1);
    }
  }

  private Map<TopicPartition, Long> ends(String topic, IsolationLevel isolation) throws Exception {
    var partitions = WordCounts.partitionsOf(topic).stream();
    var latest = partitions.collect(Collectors.toMap(Function.identity(), each -> OffsetSpec.latest()));
    var ends = new HashMap<TopicPartition, Long>();
    var found = admin().listOffsets(latest, new ListOffsetsOptions(isolation)).all().get();
    found.forEach((partition, end) -> ends.put(partition, end.offset()));
    return ends;
  }

  private WordCounts committedCounts() {
    return new WordCounts(own(consumer("isolation.level=read_committed")), output);
  }

  private TransactionDescription transactionOf(WordCounterInstance instance) throws Exception {
    String id = instance.transactionalId();
    return admin().describeTransactions(List.of(id)).description(id).get();
  }

  /** Ends early if an instance gives up, which nothing that the brokers do should make it. */
  private void await(Action assertions) throws Exception {
    within(
        START_PATIENCE,
        () -> {
          instances.forEach(instance -> instance.process().ensureRunning());
          counts.poll();
          assertions.run();
        });
  }
}
