import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.common.config.ConfigResource;

/** Changes topics as Kafka's tools do, without the operator. */
final class Topics {
  private Topics() {}

  /** Each of the settings is {@code key=value}. */
  static void configure(Map<String, Object> config, String name, String[] settings)
      throws ExecutionException, InterruptedException {
    List<AlterConfigOp> edits = new ArrayList<>();
    for (String setting : settings) {
      String[] pair = setting.split("=", 2);
      edits.add(new AlterConfigOp(new ConfigEntry(pair[0], pair[1]), AlterConfigOp.OpType.SET));
    }
    try (Admin admin = Admin.create(config)) {
      var resource = new ConfigResource(ConfigResource.Type.TOPIC, name);
      admin.incrementalAlterConfigs(Map.of(resource, edits)).all().get();
    }
  }

  static void delete(Map<String, Object> config, String name)
      throws ExecutionException, InterruptedException {
    try (Admin admin = Admin.create(config)) {
      admin.deleteTopics(List.of(name)).all().get();
    }
  }
}
