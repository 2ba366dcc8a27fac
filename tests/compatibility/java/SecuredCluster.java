import java.nio.file.Path;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Three brokers with ACLs and a listener of each kind. The first scenario that needs them starts them. */
final class SecuredCluster implements Brokers.Extras {
  enum Listener {
    TLS("SSL"),
    MUTUAL("SSL"),
    /** Its certificate is from the right CA, but for another host. */
    MISNAMED("SSL"),
    SASL("SASL_SSL"),
    /** Its sessions last two seconds. */
    BRIEF("SASL_SSL");

    private final String protocol;

    Listener(String protocol) {
      this.protocol = protocol;
    }

    private int port() {
      return 9100 + ordinal();
    }
  }

  static final Access.Login SUPER_USER = new Access.Login("PLAIN", "admin", "admin-secret");
  static final Access.Login PLAIN_USER = new Access.Login("PLAIN", "plain", "plain-secret");

  /** As Java spells `SUBJECT`: backwards, with the comma escaped and the e-mail address in hexadecimal. */
  static final String CERTIFIED_USER =
      "1.2.840.113549.1.9.1=#1603614062,CN=app,OU=Billing,O=Klamm\\, Inc.,ST=Tirol,C=AT,DC=example";

  static final String STRANGER = CERTIFIED_USER.replace("Billing", "Sales");

  private static final String SUBJECT =
      "/DC=example/C=AT/ST=Tirol/O=Klamm, Inc./OU=Billing/CN=app/emailAddress=a@b";

  private static final String SETTINGS =
      """
      authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
      super.users=User:admin;User:broker;User:CN=broker
      ssl.keystore.type=PEM
      ssl.truststore.type=PEM
      listener.name.mutual.ssl.client.auth=required
      sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512,PLAIN
      listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
      required user_admin="admin-secret" user_plain="plain-secret";
      listener.name.sasl.scram-sha-256.sasl.jaas.config=%1$s
      listener.name.sasl.scram-sha-512.sasl.jaas.config=%1$s
      listener.name.brief.sasl.enabled.mechanisms=SCRAM-SHA-256
      listener.name.brief.scram-sha-256.sasl.jaas.config=%1$s
      listener.name.brief.scram-sha-256.connections.max.reauth.ms=2000
      """
          .formatted(new Access.Login("SCRAM-SHA-512", "broker", "broker-secret").jaas());

  private static final String KLAMM_PEERS =
      """
      inter.broker.listener.name=SASL
      sasl.mechanism.inter.broker.protocol=SCRAM-SHA-512
      """;

  /** With SCRAM, Kafka's brokers would need a credential from when their storage was formatted. */
  private static final String KAFKA_PEERS =
      """
      inter.broker.listener.name=MUTUAL
      listener.name.controller.ssl.client.auth=required
      """;

  private static SecuredCluster shared;

  /** A CA that the brokers do not know. */
  final Authority rogue;

  /** Keystores: `CERTIFIED_USER`'s, one with that subject from the rogue CA, and `STRANGER`'s. */
  final Path certified;

  final Path forged;
  final Path stranger;

  final Brokers brokers;
  private final Authority authority;
  private final Path misnamed;

  private SecuredCluster(Path folder) throws Exception {
    authority = new Authority(folder.resolve("authority"), Authority.Key.RSA);
    rogue = new Authority(folder.resolve("rogue"), Authority.Key.RSA);
    certified = authority.issue("app", Authority.Key.RSA, SUBJECT, "DNS:app");
    forged = rogue.issue("app", Authority.Key.EC, SUBJECT, "DNS:app");
    stranger = authority.issue("stranger", Authority.Key.EC, SUBJECT.replace("Billing", "Sales"), "DNS:app");
    misnamed = authority.issue("misnamed", Authority.Key.EC, "/CN=broker", "DNS:elsewhere.invalid");
    brokers = new Brokers(Brokers.underTest, 3, folder, this);
  }

  static synchronized SecuredCluster shared() throws Exception {
    if (shared == null) {
      shared = new SecuredCluster(Suite.WORK.resolve("secured"));
    }
    return shared;
  }

  static synchronized void closeShared() {
    if (shared != null) {
      shared.brokers.close();
    }
  }

  /** Without credentials so far. */
  Access at(Listener listener) {
    return new Access(brokers.bootstrap(listener.port()), authority.certificate(), null, null);
  }

  @Override
  public String listeners(String host) {
    return Stream.of(Listener.values())
        .map(listener -> "," + listener + "://" + host + ":" + listener.port())
        .collect(Collectors.joining());
  }

  @Override
  public String settings(int id, String host) throws Exception {
    // Every client talks to all brokers, and so meets both kinds of key.
    var key = id == 0 ? Authority.Key.RSA : Authority.Key.EC;
    var protocols = Stream.of(Listener.values()).map(listener -> listener + ":" + listener.protocol);
    return String.join(
        "\n",
        SETTINGS,
        Brokers.underTest == Brokers.Make.KAFKA ? KAFKA_PEERS : KLAMM_PEERS,
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:SSL,"
            + protocols.collect(Collectors.joining(",")),
        "ssl.truststore.location=" + authority.certificate(),
        "ssl.keystore.location=" + authority.issue("broker-" + id, key, "/CN=broker", "IP:" + host),
        "listener.name.misnamed.ssl.keystore.location=" + misnamed);
  }
}
