import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringSerializer;

/** What the tests of the ConsumerGroup resource need: records of known times, and a group's settings. */
final class Groups {
  private static final int RECORDS = 100;
  private static final long NEW_YEAR_2026_MS = 1_767_225_600_000L;

  private Groups() {}

  record Group(Map<String, Map<Integer, Long>> offsets, Map<String, String> settings) {}

  /** Gives each partition 100 records, whose timestamps are a minute apart from the start of 2026. */
  static int backfill(Map<String, Object> config, String[] topics)
      throws ExecutionException, InterruptedException {
    List<Future<?>> sent = new ArrayList<>();
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      for (String topic : topics) {
        for (var partition : producer.partitionsFor(topic)) {
          for (int number = 0; number < RECORDS; number++) {
            long time = NEW_YEAR_2026_MS + number * 60_000L;
            String value = Integer.toString(number);
            sent.add(producer.send(new ProducerRecord<>(topic, partition.partition(), time, "key", value)));
          }
        }
      }
    }
    for (Future<?> record : sent) {
      record.get();
    }
    return sent.size();
  }

  /** The group's offsets, and the settings made on the group itself. */
  static Group describe(Map<String, Object> config, String group)
      throws ExecutionException, InterruptedException {
    Map<String, String> settings = new TreeMap<>();
    try (Admin admin = Admin.create(config)) {
      var resource = new ConfigResource(ConfigResource.Type.GROUP, group);
      for (var entry : admin.describeConfigs(List.of(resource)).all().get().get(resource).entries()) {
        if (entry.source() == ConfigEntry.ConfigSource.DYNAMIC_GROUP_CONFIG) {
          settings.put(entry.name(), entry.value());
        }
      }
    }
    return new Group(Inspector.committedOffsets(config, group), settings);
  }

  /** Makes each of the settings, which are written as NAME=VALUE. */
  static boolean configure(Map<String, Object> config, String group, String[] settings)
      throws ExecutionException, InterruptedException {
    List<AlterConfigOp> edits = new ArrayList<>();
    for (String setting : settings) {
      String[] pair = setting.split("=", 2);
      edits.add(new AlterConfigOp(new ConfigEntry(pair[0], pair[1]), AlterConfigOp.OpType.SET));
    }
    try (Admin admin = Admin.create(config)) {
      var resource = new ConfigResource(ConfigResource.Type.GROUP, group);
      admin.incrementalAlterConfigs(Map.of(resource, edits)).all().get();
    }
    return true;
  }
}
