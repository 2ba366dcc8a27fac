import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.StringDeserializer;

/** The Java client on secured listeners. */
final class JavaSecured extends SecuredClient {
  JavaSecured(String name, String bootstrap, Path folder) throws Exception {
    super(name, folder);
  }

  @Override
  Output connect(Access access) throws Exception {
    try (var client = Admin.create(settings(access))) {
      return outcome("connect", () -> client.describeCluster().clusterId().get());
    }
  }

  @Override
  Output produce(Access access, int count) throws Exception {
    try (var producer = producer(access)) {
      var records = numbered(0, count).stream().map(value -> new ProducerRecord<>(name, value, value));
      return outcome(
          "produce",
          () -> {
            for (var result : records.map(producer::send).toList()) {
              result.get();
            }
            return "";
          });
    }
  }

  @Override
  Output consume(Access access, int count) throws Exception {
    var settings =
        settings(access, "group.id=" + name, "auto.offset.reset=earliest", "enable.auto.commit=false");
    try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(name));
      return outcome(
          "consume",
          () -> {
            var values = values(poll(consumer, count));
            consumer.commitSync();
            return values.stream().map(value -> "value " + value + "\n").collect(Collectors.joining());
          });
    }
  }

  @Override
  String wording(Refusal refusal) {
    return switch (refusal) {
      case UNTRUSTED_BROKER -> "SslAuthenticationException.*PKIX path";
      case MISNAMED_BROKER -> "SslAuthenticationException.*No subject alternative names matching";
      case UNTRUSTED_CLIENT -> "SslAuthenticationException.*Received fatal alert";
      case WRONG_PASSWORD -> "SaslAuthenticationException: Authentication failed";
      case CLOSED_TOPIC -> "TopicAuthorizationException";
      case CLOSED_GROUP -> "GroupAuthorizationException";
    };
  }

  private static Map<String, Object> settings(Access access, String... more) {
    return new HashMap<>(pairs(access.settings(more)));
  }

  /** As if a program had done it: a failure prints its chain of causes on one line. */
  private static Output outcome(String what, Callable<String> action) throws Exception {
    try {
      return new Output(what, 0, action.call(), "");
    } catch (ExecutionException | KafkaException error) {
      var causes = new StringBuilder();
      for (Throwable cause = error; cause != null; cause = cause.getCause()) {
        causes.append(cause).append("; ");
      }
      return new Output(what, 1, causes + "\n", "");
    }
  }
}
