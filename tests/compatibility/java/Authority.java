import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A CA, run with `openssl`. All have the same name, so only a signature tells them apart. */
final class Authority {
  enum Key {
    RSA("-newkey rsa:2048"),
    EC("-newkey ec -pkeyopt ec_paramgen_curve:P-256");

    private final String options;

    Key(String options) {
      this.options = options;
    }
  }

  private final Path folder;

  Authority(Path folder, Key key) throws Exception {
    this.folder = Files.createDirectories(folder);
    make("ca", key, "/O=Klamm/CN=Test CA", List.of());
  }

  Path certificate() {
    return folder.resolve("ca.crt");
  }

  /** Returns a PEM file with the key and the chain. The subject and other names are in OpenSSL's notation. */
  Path issue(String name, Key key, String subject, String otherNames) throws Exception {
    var options = new ArrayList<>(List.of("-CA", certificate().toString(), "-CAkey", file("ca.key")));
    options.addAll(List.of("-addext", "basicConstraints=CA:FALSE"));
    options.addAll(List.of("-addext", "subjectAltName=" + otherNames));
    make(name, key, subject, options);
    var keystore = new StringBuilder();
    for (String part : List.of(name + ".key", name + ".crt", "ca.crt")) {
      keystore.append(Files.readString(folder.resolve(part)));
    }
    return Files.writeString(folder.resolve(name + ".pem"), keystore);
  }

  private void make(String name, Key key, String subject, List<String> options) throws Exception {
    var command = new ArrayList<>(List.of(("openssl req -x509 -nodes -days 2 " + key.options).split(" ")));
    command.addAll(List.of("-subj", subject, "-keyout", file(name + ".key"), "-out", file(name + ".crt")));
    command.addAll(options);
    Child.run(command, folder).succeeds();
  }

  private String file(String name) {
    return folder.resolve(name).toString();
  }
}
