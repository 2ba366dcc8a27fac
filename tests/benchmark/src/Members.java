import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Has Java consumers join one group in turn, under the consumer protocol, and prints the
 * milliseconds from the last one's subscribing until each owns its equal share.
 * Arguments: BOOTSTRAP TOPIC GROUP MEMBERS PARTITIONS.
 */
public final class Members {
  /** Long enough for the first members to own partitions that they must give up. */
  private static final long JOIN_INTERVAL_MS = 50;

  private static final long LIMIT_MS = 120_000;
  private static final Map<TopicPartition, Member> OWNERS = new HashMap<>();

  private Members() {}

  public static void main(String[] args) throws InterruptedException {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
    int count = Integer.parseInt(args[3]);
    int share = Integer.parseInt(args[4]) / count;
    Map<String, Object> settings =
        Map.of("bootstrap.servers", args[0], "group.id", args[2], "group.protocol", "consumer");
    var bytes = new ByteArrayDeserializer();
    List<Member> members = new ArrayList<>();
    for (int index = 0; index < count; index++) {
      members.add(new Member(new KafkaConsumer<>(settings, bytes, bytes), args[1]));
    }
    for (Member member : members) {
      Thread.sleep(JOIN_INTERVAL_MS);
      new Thread(member::consume).start();
    }
    long lastJoin = System.nanoTime();
    while (!members.stream().allMatch(member -> member.owned == share)) {
      if (millisSince(lastJoin) > LIMIT_MS) {
        throw new IllegalStateException("the group has not settled");
      }
      Thread.sleep(10);
    }
    System.out.println(millisSince(lastJoin));
    Runtime.getRuntime().halt(0);
  }

  private static long millisSince(long nanos) {
    return (System.nanoTime() - nanos) / 1_000_000;
  }

  private static void fail(Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  private static final class Member implements ConsumerRebalanceListener {
    private final KafkaConsumer<byte[], byte[]> consumer;
    private final String topic;
    private volatile int owned;

    Member(KafkaConsumer<byte[], byte[]> consumer, String topic) {
      this.consumer = consumer;
      this.topic = topic;
    }

    void consume() {
      consumer.subscribe(List.of(topic), this);
      while (true) {
        consumer.poll(Duration.ofMillis(100));
      }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
      synchronized (OWNERS) {
        for (TopicPartition partition : partitions) {
          if (OWNERS.put(partition, this) != null) {
            fail(new IllegalStateException(partition + " has two owners"));
          }
        }
        owned += partitions.size();
      }
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
      synchronized (OWNERS) {
        partitions.forEach(OWNERS::remove);
        owned -= partitions.size();
      }
    }
  }
}
