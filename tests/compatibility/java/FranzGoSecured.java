import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** franz-go on secured listeners, through the program in `go/franz`. */
final class FranzGoSecured extends SecuredClient {
  FranzGoSecured(String name, String bootstrap, Path folder) throws Exception {
    super(name, folder);
  }

  @Override
  Output connect(Access access) throws Exception {
    return franz(this, access, "connect", 0);
  }

  @Override
  Output produce(Access access, int count) throws Exception {
    return franz(this, access, "produce", count);
  }

  @Override
  Output consume(Access access, int count) throws Exception {
    return franz(this, access, "consume", count);
  }

  @Override
  String wording(Refusal refusal) {
    return switch (refusal) {
      case UNTRUSTED_BROKER -> "certificate signed by unknown authority";
      case MISNAMED_BROKER -> "cannot validate certificate for 127";
      case UNTRUSTED_CLIENT -> "remote error: tls";
      case WRONG_PASSWORD -> "SASL_AUTHENTICATION_FAILED";
      case CLOSED_TOPIC -> "TOPIC_AUTHORIZATION_FAILED";
      case CLOSED_GROUP -> "GROUP_AUTHORIZATION_FAILED";
    };
  }

  static Output franz(Scenario scenario, Access access, String action, int count) throws Exception {
    String program = Path.of(System.getProperty("klamm.go-tests"), "franz").toString();
    var command = new ArrayList<>(List.of(program, "-bootstrap=" + access.bootstrap()));
    command.add("-authority=" + access.authority());
    if (access.keystore() != null) {
      command.add("-keystore=" + access.keystore());
    }
    if (access.login() != null) {
      command.add("-mechanism=" + access.login().mechanism());
      command.add("-user=" + access.login().user());
      command.add("-password=" + access.login().password());
    }
    command.addAll(List.of("-topic=" + scenario.name, "-group=" + scenario.name, "-count=" + count, action));
    return Child.run(command, scenario.folder);
  }
}
