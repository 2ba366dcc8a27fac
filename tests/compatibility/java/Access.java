import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** How a client reaches secured brokers: whom it trusts, and its keystore or login. Either may be null. */
record Access(String bootstrap, Path authority, Path keystore, Login login) {
  record Login(String mechanism, String user, String password) {
    String jaas() {
      String module = mechanism.equals("PLAIN") ? "plain.PlainLoginModule" : "scram.ScramLoginModule";
      return "org.apache.kafka.common.security.%s required username=\"%s\" password=\"%s\";"
          .formatted(module, user, password);
    }

    Login with(String otherPassword) {
      return new Login(mechanism, user, otherPassword);
    }
  }

  Access trusting(Path otherAuthority) {
    return new Access(bootstrap, otherAuthority, keystore, login);
  }

  Access showing(Path otherKeystore) {
    return new Access(bootstrap, authority, otherKeystore, login);
  }

  Access as(Login otherLogin) {
    return new Access(bootstrap, authority, keystore, otherLogin);
  }

  String protocol() {
    return login == null ? "SSL" : "SASL_SSL";
  }

  /** As the Java client's `key=value` settings, with more of them. */
  String[] settings(String... more) {
    var all = new ArrayList<>(List.of("bootstrap.servers=" + bootstrap, "security.protocol=" + protocol()));
    all.addAll(List.of("ssl.truststore.type=PEM", "ssl.truststore.location=" + authority));
    if (keystore != null) {
      all.addAll(List.of("ssl.keystore.type=PEM", "ssl.keystore.location=" + keystore));
    }
    if (login != null) {
      all.addAll(List.of("sasl.mechanism=" + login.mechanism, "sasl.jaas.config=" + login.jaas()));
    }
    all.addAll(List.of(more));
    return all.toArray(String[]::new);
  }
}
