import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/**
 * What a tool printed. Lines are compared with their spacing collapsed and blank ones dropped. In an
 * expected line, `*` stands for any text.
 */
record Output(String command, int status, String out, String err) {
  Output succeeds() {
    return require(status == 0, "success");
  }

  /** Succeeds with these lines and no others, in any order. */
  Output prints(String expected) {
    return shows(expected).require(lines().size() == tidy(expected).size(), "only\n" + expected);
  }

  /** Succeeds with these lines among others. */
  Output shows(String expected) {
    var unmatched = new ArrayList<>(succeeds().lines());
    for (String line : tidy(expected)) {
      var match = unmatched.stream().filter(matcher(line)).findFirst();
      require(match.isPresent(), "the line\n" + line);
      unmatched.remove(match.get());
    }
    return this;
  }

  Output lacks(String text) {
    return succeeds().require(!String.join("\n", lines()).contains(text), "no " + text);
  }

  Output failsWith(String text) {
    return require(status != 0 && (out + err).contains(text), "a failure with " + text);
  }

  List<String> lines() {
    return tidy(out);
  }

  /** With a scenario's long name shortened to `NAME`, as its commands and expectations have it. */
  Output naming(String name) {
    return new Output(command, status, out.replace(name, "NAME"), err.replace(name, "NAME"));
  }

  @Override
  public String toString() {
    return "$ " + command + "\n" + out + err + "[exit status " + status + "]";
  }

  private Output require(boolean holds, String expected) {
    Checks.check(holds, "expected " + expected + "\nfrom " + this);
    return this;
  }

  private static Predicate<String> matcher(String line) {
    return Pattern.compile(Pattern.quote(line).replace("*", "\\E.*\\Q")).asMatchPredicate();
  }

  private static List<String> tidy(String text) {
    var lines = text.lines().map(line -> line.strip().replaceAll("\\s+", " "));
    return lines.filter(line -> !line.isEmpty()).toList();
  }
}
