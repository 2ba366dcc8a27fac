import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Sends {@link WordCounter} random words, and works out what it must count. */
final class WordFeed extends Checks implements AutoCloseable {
  static final int PARTITIONS = 4;
  private static final int WORDS = 20;
  private static final long INTERVAL_MS = 20;

  /** Beyond it the feed pauses, and leaves the CPU to an application that is starting. */
  private static final int LONGEST_BACKLOG = 200;

  private final KafkaProducer<String, String> producer;
  private final String topic;
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
  private final Map<String, Long> expected = new HashMap<>();
  private final AtomicInteger sent = new AtomicInteger();
  private volatile Exception failure;

  WordFeed(KafkaProducer<String, String> producer, String topic, long seed, IntSupplier counted) {
    this.producer = producer;
    this.topic = topic;
    var random = new Random(seed);
    Runnable sendOne =
        () -> {
          if (sent.get() - counted.getAsInt() < LONGEST_BACKLOG) {
            send(random.nextInt(PARTITIONS), random.nextInt(WORDS), System.currentTimeMillis());
          }
        };
    timer.scheduleWithFixedDelay(sendOne, 0, INTERVAL_MS, TimeUnit.MILLISECONDS);
  }

  int sent() {
    if (failure != null) {
      throw new Fatal("a word could not be sent", failure);
    }
    return sent.get();
  }

  /**
   * Returns the count for each key. The last words take every path through the application, in a window
   * of their own: once they are counted, no repeat of an earlier one can be on its way.
   */
  Map<String, Long> finish() throws InterruptedException {
    timer.shutdown();
    check(timer.awaitTermination(PATIENCE.toSeconds(), TimeUnit.SECONDS), "a send is stuck");
    long later = System.currentTimeMillis() + WordCounter.WINDOW_MS;
    for (int path = 0; path < PARTITIONS * WORDS; path++) {
      send(path % PARTITIONS, path / PARTITIONS, later);
    }
    producer.flush();
    return expected;
  }

  private void send(int partition, int number, long time) {
    String word = "word-" + number;
    expected.merge(word + "@" + (time - time % WordCounter.WINDOW_MS), 1L, Long::sum);
    producer.send(
        new ProducerRecord<>(topic, partition, time, "" + sent.getAndIncrement(), word),
        (metadata, error) -> failure = error == null ? failure : error);
  }

  @Override
  public void close() {
    timer.shutdownNow();
    producer.close(Duration.ZERO);
  }
}
