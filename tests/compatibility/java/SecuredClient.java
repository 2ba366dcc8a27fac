import static org.apache.kafka.common.acl.AclOperation.READ;
import static org.apache.kafka.common.acl.AclOperation.WRITE;
import static org.apache.kafka.common.resource.ResourceType.GROUP;
import static org.apache.kafka.common.resource.ResourceType.TOPIC;

import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Pattern;

/** What each client must do with each kind of security. A subclass drives one client. */
abstract class SecuredClient extends SecuredScenario {
  enum Refusal {
    UNTRUSTED_BROKER,
    MISNAMED_BROKER,
    UNTRUSTED_CLIENT,
    WRONG_PASSWORD,
    CLOSED_TOPIC,
    CLOSED_GROUP
  }

  private static final int RECORDS = 30;

  SecuredClient(String name, Path folder) throws Exception {
    super(name, folder);
  }

  /** The quickest way to have the client report that it cannot get in. */
  abstract Output connect(Access access) throws Exception;

  /** Sends the numbers below `count`, each as its own key. */
  abstract Output produce(Access access, int count) throws Exception;

  /** Prints `value N` for each record, and commits. */
  abstract Output consume(Access access, int count) throws Exception;

  /** A regular expression for how the client reports it. */
  abstract String wording(Refusal refusal);

  public void tls() throws Exception {
    Access access = cluster.at(SecuredCluster.Listener.TLS);
    doesWhatItsAclsAllow(access, "ANONYMOUS");
    expect(Refusal.UNTRUSTED_BROKER, connect(access.trusting(cluster.rogue.certificate())));
    expect(Refusal.MISNAMED_BROKER, connect(cluster.at(SecuredCluster.Listener.MISNAMED)));
  }

  public void mutualTls() throws Exception {
    Access access = cluster.at(SecuredCluster.Listener.MUTUAL);
    allow(SecuredCluster.STRANGER, TOPIC, name, READ);
    doesWhatItsAclsAllow(access.showing(cluster.certified), SecuredCluster.CERTIFIED_USER);
    expect(Refusal.CLOSED_GROUP, consume(access.showing(cluster.stranger), 1));
    expect(Refusal.UNTRUSTED_CLIENT, connect(access.showing(cluster.forged)));
    expect(Refusal.UNTRUSTED_CLIENT, connect(access));
  }

  public void scramSha256() throws Exception {
    logsIn(createUser("SCRAM-SHA-256"));
  }

  public void scramSha512() throws Exception {
    logsIn(createUser("SCRAM-SHA-512"));
  }

  public void plain() throws Exception {
    logsIn(SecuredCluster.PLAIN_USER);
  }

  private void logsIn(Access.Login login) throws Exception {
    doesWhatItsAclsAllow(sasl(login), login.user());
    expect(Refusal.WRONG_PASSWORD, connect(sasl(login.with("wrong"))));
  }

  private void doesWhatItsAclsAllow(Access access, String user) throws Exception {
    allow(user, TOPIC, name, READ);
    // A user who may write nowhere is refused its producer id, and never gets as far as the topic.
    allow(user, TOPIC, name + "-other", WRITE);
    createTopic(3);
    expect(Refusal.CLOSED_TOPIC, produce(access, 1));
    expect(Refusal.CLOSED_GROUP, consume(access, 1));

    allow(user, TOPIC, name, WRITE);
    allow(user, GROUP, name, READ);
    settle();
    produce(access, RECORDS).succeeds();
    var values = printedValues(consume(access, RECORDS)).stream();
    equal(numbered(0, RECORDS), values.sorted(Comparator.comparing(Integer::valueOf)).toList());
    equal((long) RECORDS, committed(name).values().stream().mapToLong(Long::longValue).sum());
  }

  static List<String> printedValues(Output output) {
    var lines = output.succeeds().lines().stream().filter(line -> line.startsWith("value "));
    return lines.map(line -> line.substring("value ".length())).toList();
  }

  private void expect(Refusal refusal, Output output) {
    boolean isReported = Pattern.compile(wording(refusal)).matcher(output.out()).find();
    check(output.status() != 0 && isReported, "expected " + refusal + "\nfrom " + output);
  }
}
