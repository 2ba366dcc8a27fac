import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** One member of a consumer group, which commits whatever it has printed. */
final class Member {
  private Member() {}

  /** Joins at once but reads only when released, so that the group can form first. */
  static void consume(Map<String, Object> config, String topic, String group, String protocol) {
    config.put("group.id", group);
    config.put("auto.offset.reset", "earliest");
    config.put("enable.auto.commit", "false");
    config.put("group.protocol", protocol);
    if (protocol.equals("classic")) {
      config.put("heartbeat.interval.ms", "500");
    }
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(topic), pausing(consumer));
      while (!Client.stopped()) {
        if (Client.released()) {
          consumer.resume(consumer.paused());
        }
        List<Object> records = new ArrayList<>();
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          records.add(
              Map.of(
                  "partition", record.partition(),
                  "offset", record.offset(),
                  "leaderEpoch", record.leaderEpoch().orElseThrow(),
                  "key", record.key(),
                  "number", Integer.parseInt(record.value())));
        }
        if (!records.isEmpty()) {
          Client.print(Map.of("records", records));
          consumer.commitSync();
        }
      }
    }
  }

  private static ConsumerRebalanceListener pausing(KafkaConsumer<?, ?> consumer) {
    return new ConsumerRebalanceListener() {
      @Override
      public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        consumer.pause(partitions);
        report(consumer.assignment());
      }

      @Override
      public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        report(consumer.assignment().stream().filter(held -> !partitions.contains(held)).toList());
      }
    };
  }

  private static void report(Collection<TopicPartition> partitions) {
    Client.print(Map.of("assigned", partitions.stream().map(TopicPartition::partition).toList()));
  }
}
