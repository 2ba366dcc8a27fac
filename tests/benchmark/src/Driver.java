import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.tools.ConsumerPerformance;
import org.apache.kafka.tools.ProducerPerformance;

/**
 * Runs Kafka's perf tools over and over in one JVM, so that no measurement pays for its start or its
 * compiler. It reads one tab-separated command a line, and prints "done" after each one's output.
 */
public final class Driver {
  private Driver() {}

  public static void main(String[] unused) throws Exception {
    Map<String, Steady> steady = new HashMap<>();
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split("\t");
      String[] args = Arrays.copyOfRange(words, 1, words.length);
      switch (words[0]) {
        case "ProducerPerformance" -> ProducerPerformance.main(args);
        case "ConsumerPerformance" -> ConsumerPerformance.main(args);
        case "start-steady" -> steady.put(args[0], new Steady(args[0], args[1]));
        case "stop-steady" -> System.out.println(steady.remove(args[0]).stop());
        case "quorum" -> printQuorumLeader(args[0]);
        default -> throw new IllegalArgumentException("unknown command " + words[0]);
      }
      System.out.println("done");
    }
  }

  private static void printQuorumLeader(String bootstrap) throws Exception {
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", bootstrap))) {
      var quorum = admin.describeMetadataQuorum().quorumInfo().get();
      System.out.println(quorum.leaderId() + " " + quorum.leaderEpoch());
    }
  }

  /** A producer with the client's defaults that sends a small record every few milliseconds. */
  private static final class Steady {
    private static final long INTERVAL_MS = 2;
    private static final long SETTLING_RECORDS = 300;

    private final AtomicLong acknowledged = new AtomicLong();
    private final AtomicLong failed = new AtomicLong();
    private final AtomicLong longestNanos = new AtomicLong();
    private final Thread sender;
    private volatile boolean settled;
    private volatile boolean stopping;

    Steady(String bootstrap, String topic) throws InterruptedException {
      sender = new Thread(() -> send(bootstrap, topic));
      sender.setDaemon(true);
      sender.start();
      while (acknowledged.get() < SETTLING_RECORDS) {
        Thread.sleep(10);
      }
      settled = true;
    }

    private void send(String bootstrap, String topic) {
      var bytes = new ByteArraySerializer();
      Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap);
      try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
        int partitions = producer.partitionsFor(topic).size();
        for (int partition = 0; !stopping; partition = (partition + 1) % partitions) {
          boolean timed = settled;
          long sent = System.nanoTime();
          producer.send(
              new ProducerRecord<>(topic, partition, null, new byte[100]),
              (metadata, error) -> {
                if (timed) {
                  longestNanos.accumulateAndGet(System.nanoTime() - sent, Math::max);
                }
                (error == null ? acknowledged : failed).incrementAndGet();
              });
          Thread.sleep(INTERVAL_MS);
        }
      } catch (InterruptedException | RuntimeException e) {
        e.printStackTrace();
        System.exit(1);
      }
    }

    /** Waits for every answer. Returns the sends acknowledged and failed, and the longest in ms. */
    String stop() throws InterruptedException {
      stopping = true;
      sender.join();
      return acknowledged + " " + failed + " " + longestNanos.get() / 1e6;
    }
  }
}
