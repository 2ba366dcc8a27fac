import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;

/** Reads what {@link WordCounter} writes. Each key's counts must come as 1, 2, 3 and so on. */
final class WordCounts extends Checks {
  final Map<String, Long> latest = new HashMap<>();

  private final KafkaConsumer<String, String> consumer;
  private volatile int updates;

  WordCounts(KafkaConsumer<String, String> consumer, String topic) {
    this.consumer = consumer;
    consumer.assign(partitionsOf(topic));
  }

  static List<TopicPartition> partitionsOf(String topic) {
    var indexes = IntStream.range(0, WordFeed.PARTITIONS);
    return indexes.mapToObj(index -> new TopicPartition(topic, index)).toList();
  }

  int updates() {
    return updates;
  }

  /** Takes what has arrived. */
  void poll() {
    consumer.poll(Scenario.POLL).forEach(this::take);
  }

  /** Fails, to be tried again, if the updates dry up before there are this many. */
  void reach(int count) {
    while (updates < count) {
      int before = updates;
      poll();
      check(updates > before, "only " + updates + " of " + count + " words were counted");
    }
  }

  private void take(ConsumerRecord<String, String> record) {
    long due = latest.merge(record.key(), 1L, Long::sum);
    if (Long.parseLong(record.value()) != due) {
      throw new Fatal("the count " + due + " was due, but there came " + record, null);
    }
    updates++;
  }
}
