import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.TopicAuthorizationException;

/** kafka-acls.sh */
final class AclsTool extends SecuredScenario {
  AclsTool(String name, String bootstrap, Path folder) throws Exception {
    super(name, folder);
  }

  public void grantsAndRevokesRoles() throws Exception {
    Access access = sasl(createUser("SCRAM-SHA-256"));
    createTopic(1);
    cannotWrite(access, name);
    change("--add --allow-principal User:NAME --producer --topic NAME");
    change("--add --allow-principal User:NAME --consumer --topic NAME --group NAME");
    acls("--list --principal User:NAME")
        .prints(
            """
            ACLs for principal `User:NAME`
            Current ACLs for resource `ResourcePattern(resourceType=TOPIC, name=NAME, patternType=LITERAL)`:
            (principal=User:NAME, host=*, operation=WRITE, permissionType=ALLOW)
            (principal=User:NAME, host=*, operation=CREATE, permissionType=ALLOW)
            (principal=User:NAME, host=*, operation=DESCRIBE, permissionType=ALLOW)
            (principal=User:NAME, host=*, operation=READ, permissionType=ALLOW)
            Current ACLs for resource `ResourcePattern(resourceType=GROUP, name=NAME, patternType=LITERAL)`:
            (principal=User:NAME, host=*, operation=READ, permissionType=ALLOW)
            """);
    write(access, name);
    try (var consumer = consumer(access.settings("group.id=" + name))) {
      consumer.subscribe(List.of(name));
      equal(List.of("value"), values(poll(consumer, 1)));
    }
    runAs(access, Tool.ACLS, "--list").failsWith("ClusterAuthorizationException");
    runAs(access, Tool.ACLS, "--add --allow-principal User:NAME --cluster --operation All")
        .failsWith("ClusterAuthorizationException");

    change("--remove --force --allow-principal User:NAME --producer --topic NAME");
    acls("--list --topic NAME")
        .prints(
            """
            Current ACLs for resource `ResourcePattern(resourceType=TOPIC, name=NAME, patternType=LITERAL)`:
            (principal=User:NAME, host=*, operation=READ, permissionType=ALLOW)
            """);
    cannotWrite(access, name);
    change("--remove --force --topic NAME --group NAME");
    acls("--list --principal User:NAME").prints("ACLs for principal `User:NAME`");
  }

  public void deniesWithinAPrefix() throws Exception {
    Access access = sasl(createUser("SCRAM-SHA-256"));
    String open = name + "-open";
    String secret = name + "-secret";
    for (String topic : List.of(name, open, secret)) {
      create(new NewTopic(topic, Optional.of(1), Optional.empty()));
    }
    String prefix = "--topic NAME- --resource-pattern-type prefixed";
    change("--add --allow-principal User:NAME --operation Write " + prefix);
    change("--add --deny-principal User:NAME --operation Write --topic NAME-secret");
    acls("--list --topic NAME-secret --resource-pattern-type match")
        .prints(
            """
            Current ACLs for resource `ResourcePattern(resourceType=TOPIC, name=NAME-, patternType=PREFIXED)`:
            (principal=User:NAME, host=*, operation=WRITE, permissionType=ALLOW)
            Current ACLs for resource `ResourcePattern(*=TOPIC, name=NAME-secret, patternType=LITERAL)`:
            (principal=User:NAME, host=*, operation=WRITE, permissionType=DENY)
            """);
    write(access, open);
    cannotWrite(access, secret);
    cannotWrite(access, name);

    change("--remove --force --deny-principal User:NAME --operation Write --topic NAME-secret");
    write(access, secret);
    change("--remove --force " + prefix);
    cannotWrite(access, open);
  }

  private void write(Access access, String topic) throws Exception {
    try (var producer = producer(access)) {
      equal(0L, producer.send(new ProducerRecord<>(topic, "value")).get().offset());
    }
  }

  /** Not idempotent, or a user who may write nowhere would be refused its producer id first. */
  private void cannotWrite(Access access, String topic) throws Exception {
    try (var producer = producer(access, "enable.idempotence=false")) {
      refused(TopicAuthorizationException.class, producer.send(new ProducerRecord<>(topic, "refused")));
    }
  }

  private void change(String arguments) throws Exception {
    acls(arguments).succeeds();
    settle();
  }

  private Output acls(String arguments) throws Exception {
    return runAsSuperUser(Tool.ACLS, arguments);
  }
}
