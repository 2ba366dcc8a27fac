import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.apache.kafka.common.serialization.StringSerializer;

/** A scenario on the secured cluster. Its admin client, its tools and `read` act as a super user. */
abstract class SecuredScenario extends ToolScenario {
  private static final AtomicInteger MARKERS = new AtomicInteger();

  final SecuredCluster cluster = SecuredCluster.shared();
  private final Access superUser = sasl(SecuredCluster.SUPER_USER);

  SecuredScenario(String name, Path folder) throws Exception {
    super(name, null, folder);
    bootstrap = superUser.bootstrap();
  }

  final Access sasl(Access.Login login) {
    return cluster.at(SecuredCluster.Listener.SASL).as(login);
  }

  /** A user named after the scenario. */
  Access.Login createUser(String mechanism) throws Exception {
    var login = new Access.Login(mechanism, name, "secret-of-" + name);
    var info = new ScramCredentialInfo(ScramMechanism.fromMechanismName(mechanism), 4096);
    var credential = new UserScramCredentialUpsertion(name, info, login.password());
    admin().alterUserScramCredentials(List.of(credential)).all().get();
    return login;
  }

  void allow(String user, ResourceType type, String resource, AclOperation... operations) throws Exception {
    var pattern = new ResourcePattern(type, resource, PatternType.LITERAL);
    var bindings =
        Stream.of(operations)
            .map(operation -> new AccessControlEntry("User:" + user, "*", operation, AclPermissionType.ALLOW))
            .map(entry -> new AclBinding(pattern, entry));
    admin().createAcls(bindings.toList()).all().get();
  }

  /**
   * Waits until every broker has all changes so far, since clients do not retry after a refusal. Brokers
   * apply changes in order, so it is enough to see a later one.
   */
  void settle() throws Exception {
    String marker = "marker-" + MARKERS.incrementAndGet();
    allow("ANONYMOUS", ResourceType.TOPIC, marker, AclOperation.DESCRIBE);
    admin().createTopics(List.of(new NewTopic(marker, Optional.of(1), Optional.of((short) 1)))).all().get();
    for (String broker : cluster.brokers.bootstrap().split(",")) {
      eventually(() -> check(BrokerView.of(broker).hasTopic(marker), broker + " lacks " + marker));
    }
  }

  /** `BrokerView` is anonymous, and so sees only the marker. */
  @Override
  void awaitTopic(String topic) throws Exception {
    settle();
  }

  KafkaProducer<String, String> producer(Access access, String... settings) {
    var all = new HashMap<String, Object>(pairs(access.settings(settings)));
    return new KafkaProducer<>(all, new StringSerializer(), new StringSerializer());
  }

  static double metric(KafkaProducer<?, ?> producer, String metric) {
    var found = producer.metrics().values().stream().filter(each -> each.metricName().name().equals(metric));
    return (double) found.findFirst().orElseThrow().metricValue();
  }

  Output runAs(Access access, Tool tool, String arguments) throws Exception {
    return run(tool, "--command-config " + file(String.join("\n", access.settings())) + " " + arguments);
  }

  Output runAsSuperUser(Tool tool, String arguments) throws Exception {
    return runAs(superUser, tool, arguments);
  }

  @Override
  Map<String, Object> clientSettings() {
    return new HashMap<>(pairs(superUser.settings()));
  }
}
