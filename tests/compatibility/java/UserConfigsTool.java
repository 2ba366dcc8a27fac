import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.resource.ResourceType;

/** kafka-configs.sh, for SCRAM credentials and quotas. */
final class UserConfigsTool extends SecuredScenario {
  UserConfigsTool(String name, String bootstrap, Path folder) throws Exception {
    super(name, folder);
  }

  public void managesScramCredentials() throws Exception {
    var first = new Access.Login("SCRAM-SHA-256", name, "first");
    var second = new Access.Login("SCRAM-SHA-512", name, "second");
    alter("--user NAME --add-config SCRAM-SHA-256=[iterations=8192,password=first]");
    alter("--user NAME --add-config SCRAM-SHA-512=[password=second]");
    String heading = "SCRAM credential configs for user-principal 'NAME' are ";
    configs("--user NAME --describe")
        .prints(heading + "*SCRAM-SHA-256=iterations=8192*")
        .prints(heading + "*SCRAM-SHA-512=iterations=4096*");
    logsIn(first);
    logsIn(second);
    cannotLogIn(second.with("first"));

    alter("--user NAME --delete-config SCRAM-SHA-256");
    configs("--user NAME --describe").prints(heading + "SCRAM-SHA-512=iterations=4096");
    cannotLogIn(first);
    alter("--user NAME --delete-config SCRAM-SHA-512");
    configs("--user NAME --describe").prints("");
    cannotLogIn(second);
  }

  /** The defaults apply to the other scenarios too, so the rates are beyond their reach. */
  public void managesQuotas() throws Exception {
    record Entity(String options, String description) {}
    var entities =
        List.of(
            new Entity("--user NAME", "user-principal 'NAME'"),
            new Entity("--client NAME", "client-id 'NAME'"),
            new Entity("--user NAME --client NAME", "user-principal 'NAME', client-id 'NAME'"),
            new Entity("--user-defaults", "the default user-principal"),
            new Entity("--client-defaults", "the default client-id"));
    for (Entity entity : entities) {
      String describe = entity.options + " --describe";
      String heading = "Quota configs for " + entity.description + " are ";
      alter(entity.options + " --add-config producer_byte_rate=8000000,consumer_byte_rate=9000000");
      configs(describe)
          .prints(heading + "*producer_byte_rate=8000000.0*")
          .prints(heading + "*consumer_byte_rate=9000000.0*");
      alter(entity.options + " --delete-config producer_byte_rate");
      configs(describe).prints(heading + "consumer_byte_rate=9000000.0");
      alter(entity.options + " --delete-config consumer_byte_rate");
      configs(describe).prints("");
    }
  }

  public void aQuotaThrottlesAProducer() throws Exception {
    Access access = sasl(createUser("SCRAM-SHA-256"));
    allow(name, ResourceType.TOPIC, name, AclOperation.WRITE);
    createTopic(1);
    var producer = own(producer(access));
    // More than the ten seconds' worth of the quota that a quiet client may send at once.
    var record = new ProducerRecord<String, String>(name, "x".repeat(120_000));
    producer.send(record).get();
    equal(0.0, metric(producer, "produce-throttle-time-max"));

    alter("--user NAME --add-config producer_byte_rate=10000");
    equal(1L, producer.send(record).get().offset());
    double throttleMs = metric(producer, "produce-throttle-time-max");
    check(0 < throttleMs && throttleMs <= 12_100, "throttled for " + throttleMs + " ms");
  }

  private void logsIn(Access.Login login) throws Exception {
    try (var client = adminAs(login)) {
      equal(3, client.describeCluster().nodes().get().size());
    }
  }

  private void cannotLogIn(Access.Login login) throws Exception {
    try (var client = adminAs(login)) {
      refused(SaslAuthenticationException.class, client.describeCluster().nodes());
    }
  }

  private Admin adminAs(Access.Login login) {
    return Admin.create(new HashMap<String, Object>(pairs(sasl(login).settings())));
  }

  private void alter(String arguments) throws Exception {
    configs("--alter " + arguments).prints("Completed updating *");
    settle();
  }

  private Output configs(String arguments) throws Exception {
    return runAsSuperUser(Tool.CONFIGS, arguments);
  }
}
