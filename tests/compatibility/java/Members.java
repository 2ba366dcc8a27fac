import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/**
 * A consumer group on a topic that is written to all the while. Members commit only when they give a
 * partition up, so each record arrives exactly once only if every handover is in order.
 */
final class Members extends Checks implements AutoCloseable {
  static final int PARTITIONS = 6;
  private static final long SEND_INTERVAL_MS = 25;

  private final Scenario scenario;
  private final Map<TopicPartition, Member> owners = new ConcurrentHashMap<>();
  private final List<Member> members = new CopyOnWriteArrayList<>();
  private final Queue<String> received = new ConcurrentLinkedQueue<>();
  private final FutureTask<Integer> traffic = new FutureTask<>(this::send);
  private volatile boolean sending = true;
  private volatile Throwable failure;

  /** Creates the scenario's topic. */
  Members(Scenario scenario) throws Exception {
    this.scenario = scenario;
    scenario.createTopic(PARTITIONS);
    new Thread(traffic).start();
  }

  Member join(String... settings) {
    var all = Stream.concat(Stream.of("group.id=" + scenario.name), Stream.of(settings));
    var member = new Member(scenario.consumer(all.toArray(String[]::new)));
    members.add(member);
    member.thread.start();
    return member;
  }

  /** Waits until the members have equal shares, and each has read from its own. */
  void settle() throws Exception {
    members.forEach(member -> member.reading = false);
    eventually(
        () -> {
          ensureSound();
          for (Member member : members) {
            equal(PARTITIONS / members.size(), member.partitions().size());
            check(member.reading, "a member gets no records");
          }
          @SuppressWarnings("removal") // The old client lacks its successor.
          String state = scenario.describeGroup().state().toString();
          equal("Stable", state);
        });
  }

  /** Ends the traffic and the group. Every record must have arrived once, and be committed. */
  void finish() throws Exception {
    sending = false;
    int sent = traffic.get();
    eventually(
        () -> {
          ensureSound();
          equal(sent, Set.copyOf(received).size());
        });
    for (Member member : members) {
      member.leave();
    }
    equal(sent, received.size());
    equal((long) sent, scenario.committed(scenario.name).values().stream().reduce(0L, Long::sum));
  }

  @Override
  public void close() {
    sending = false;
    members.forEach(member -> member.leaving = true);
  }

  private void ensureSound() {
    if (failure != null) {
      throw new Fatal("a member failed", failure);
    }
  }

  private int send() throws Exception {
    try (var producer = scenario.producer("enable.idempotence=true")) {
      int sent = 0;
      for (; sending; sent++) {
        producer.send(new ProducerRecord<>(scenario.name, sent % PARTITIONS, null, "" + sent)).get();
        Thread.sleep(SEND_INTERVAL_MS);
      }
      return sent;
    }
  }

  final class Member implements ConsumerRebalanceListener {
    /** How many partitions it has had to give up so far. */
    final AtomicInteger revoked = new AtomicInteger();

    private final KafkaConsumer<String, String> consumer;
    private final Thread thread = new Thread(this::consume);
    private volatile boolean reading;
    private volatile boolean leaving;

    private Member(KafkaConsumer<String, String> consumer) {
      this.consumer = consumer;
    }

    Set<TopicPartition> partitions() {
      var owned = owners.keySet().stream().filter(partition -> owners.get(partition) == this);
      return owned.collect(Collectors.toSet());
    }

    void leave() throws InterruptedException {
      leaving = true;
      thread.join();
      members.remove(this);
      ensureSound();
    }

    private void consume() {
      try (consumer) {
        consumer.subscribe(List.of(scenario.name), this);
        while (!leaving) {
          for (var record : consumer.poll(Scenario.POLL)) {
            received.add(record.value());
            reading = true;
          }
        }
      } catch (RuntimeException error) {
        failure = error;
      }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
      for (TopicPartition partition : partitions) {
        if (owners.put(partition, this) != null) {
          failure = new AssertionError(partition + " has two owners");
        }
      }
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
      consumer.commitSync();
      revoked.addAndGet(partitions.size());
      partitions.forEach(owners::remove);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
      failure = new AssertionError("a member was fenced, and lost " + partitions);
    }
  }
}
