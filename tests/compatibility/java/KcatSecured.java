import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** librdkafka on secured listeners, through `kcat`: the Rust tests' librdkafka is built without TLS. */
final class KcatSecured extends SecuredClient {
  KcatSecured(String name, String bootstrap, Path folder) throws Exception {
    super(name, folder);
  }

  /** A producer gives up once every broker has refused it, where `-L` waits out its timeout. */
  @Override
  Output connect(Access access) throws Exception {
    return produce(access, 1);
  }

  @Override
  Output produce(Access access, int count) throws Exception {
    var lines = numbered(0, count).stream().map(value -> value + ":" + value + "\n");
    return kcat(access, "-P", "-t", name, "-K:", "-l", file(lines.collect(Collectors.joining())).toString());
  }

  @Override
  Output consume(Access access, int count) throws Exception {
    return kcat(access, "-G", name, "-Xauto.offset.reset=earliest", "-c" + count, "-qf", "value %s\\n", name);
  }

  @Override
  String wording(Refusal refusal) {
    return switch (refusal) {
      case UNTRUSTED_BROKER, MISNAMED_BROKER -> "certificate verify failed";
      case UNTRUSTED_CLIENT -> "SSL alert number";
      case WRONG_PASSWORD -> "SASL authentication error: Authentication failed";
      case CLOSED_TOPIC -> "Topic authorization failed";
      // librdkafka prints the broker's own message in place of the error's name.
      case CLOSED_GROUP ->
          Brokers.underTest == Brokers.Make.KAFKA
              ? "Group authorization failed"
              : "the ACLs do not allow Describe on Group:" + name;
    };
  }

  private Output kcat(Access access, String... arguments) throws Exception {
    var command = new ArrayList<>(List.of("kcat", "-b", access.bootstrap()));
    command.add("-Xsecurity.protocol=" + access.protocol());
    command.add("-Xssl.ca.location=" + access.authority());
    command.add("-Xssl.endpoint.identification.algorithm=https");
    if (access.keystore() != null) {
      command.add("-Xssl.key.location=" + access.keystore());
      command.add("-Xssl.certificate.location=" + access.keystore());
    }
    if (access.login() != null) {
      command.add("-Xsasl.mechanism=" + access.login().mechanism());
      command.add("-Xsasl.username=" + access.login().user());
      command.add("-Xsasl.password=" + access.login().password());
    }
    command.addAll(List.of(arguments));
    return Child.run(command, folder);
  }
}
