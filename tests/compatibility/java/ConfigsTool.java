import java.io.IOException;
import java.net.Socket;
import java.nio.file.Path;
import java.util.List;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.RecordTooLargeException;

/** kafka-configs.sh */
final class ConfigsTool extends ToolScenario {
  ConfigsTool(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void changesATopic() throws Exception {
    createTopic(1);
    configs("--topic NAME --alter --add-config max.message.bytes=500,cleanup.policy=[compact,delete]")
        .prints("Completed updating config for topic NAME.");
    await(
        Tool.CONFIGS,
        "--topic NAME --describe",
        """
        Dynamic configs for topic NAME are:
        cleanup.policy=compact,delete sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:*}
        max.message.bytes=500 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:max.message.bytes=500, *}
        """);
    awaitRefusalOf(1000);

    configs("--topic NAME --alter --delete-config max.message.bytes,cleanup.policy").succeeds();
    await(Tool.CONFIGS, "--topic NAME --describe", "Dynamic configs for topic NAME are:");
    String byDefault =
        "max.message.bytes=1048588 sensitive=false synonyms={DEFAULT_CONFIG:message.max.bytes=1048588}";
    eventually(() -> configs("--topic NAME --describe --all").shows(byDefault));

    configs("--topic NAME --alter --add-config retention.ms=soon").failsWith("InvalidConfigurationException");
    configs("--topic NAME --alter --add-config no.such.setting=1").failsWith("no.such.setting");
  }

  public void changesBrokersWhileTheyRun() throws Exception {
    ownBrokers();
    createTopicOn(List.of(1));
    configs("--broker-defaults --alter --add-config message.max.bytes=5000")
        .prints("Completed updating default config for brokers in the cluster.");
    String forAll =
        """
        Default configs for brokers in the cluster are:
        message.max.bytes=5000 sensitive=false synonyms={DYNAMIC_DEFAULT_BROKER_CONFIG:*=5000}
        """;
    eventually(() -> configs("--broker-defaults --describe").shows(forAll));
    awaitRefusalOf(10_000);

    configs("--broker 1 --alter --add-config message.max.bytes=500")
        .prints("Completed updating config for broker 1.");
    await(
        Tool.CONFIGS,
        "--broker 1 --describe",
        """
        Dynamic configs for broker 1 are:
        message.max.bytes=500 sensitive=false synonyms={DYNAMIC_BROKER_CONFIG:message.max.bytes=500, \
        DYNAMIC_DEFAULT_BROKER_CONFIG:message.max.bytes=5000, DEFAULT_CONFIG:message.max.bytes=1048588}
        """);
    awaitRefusalOf(1000);

    configs("--broker 1 --alter --delete-config message.max.bytes").succeeds();
    eventually(() -> produce(0, List.of("x".repeat(1000))));
    configs("--broker 2 --describe --all")
        .shows("broker.rack=rack-2 sensitive=false synonyms={STATIC_BROKER_CONFIG:broker.rack=rack-2}");
    configs("--broker 1 --alter --add-config broker.rack=other").failsWith("InvalidRequestException");
  }

  public void changesALogLevelOfKlamm() throws Exception {
    Brokers brokers = ownBrokers();
    configs("--broker-logger 1 --alter --add-config klamm.network=DEBUG").succeeds();
    configs("--broker-logger 1 --describe").shows("klamm.network=DEBUG *\nklamm.log=INFO *\nroot=INFO *");
    configs("--broker-logger 2 --describe").shows("klamm.network=INFO *");
    eventually(
        () -> {
          resetAConnection(brokers.host(2));
          resetAConnection(brokers.host(1));
          check(brokers.log(1).contains("DEBUG"), "broker 1 logs no details");
        });
    check(!brokers.log(2).contains("DEBUG"), "broker 2 logs details too");

    configs("--broker-logger 1 --alter --delete-config klamm.network").succeeds();
    configs("--broker-logger 1 --describe").shows("klamm.network=INFO *");
    configs("--broker-logger 1 --alter --add-config klamm.network=LOUD").failsWith("LOUD is no level");
    configs("--broker-logger 1 --alter --add-config no.such.logger=INFO").failsWith("no.such.logger");
  }

  public void changesAGroup() throws Exception {
    configs("--group NAME --alter --add-config consumer.session.timeout.ms=50000")
        .prints("Completed updating config for group NAME.");
    await(
        Tool.CONFIGS,
        "--group NAME --describe",
        """
        Dynamic configs for group NAME are:
        consumer.session.timeout.ms=50000 sensitive=false synonyms={DYNAMIC_GROUP_CONFIG:*=50000*}
        """);
    configs("--group NAME --alter --add-config consumer.session.timeout.ms=1")
        .failsWith("InvalidConfigurationException");
    configs("--group NAME --alter --delete-config consumer.session.timeout.ms").succeeds();
    eventually(() -> configs("--group NAME --describe").lacks("50000"));
  }

  private void awaitRefusalOf(int bytes) throws Exception {
    try (var producer = producer()) {
      var record = new ProducerRecord<>(name, "key", "x".repeat(bytes));
      eventually(() -> refused(RecordTooLargeException.class, producer.send(record)));
    }
  }

  private static void resetAConnection(String host) throws IOException {
    try (var socket = new Socket(host, 9092)) {
      socket.setSoLinger(true, 0);
    }
  }

  private Output configs(String arguments) {
    return run(Tool.CONFIGS, arguments);
  }
}
