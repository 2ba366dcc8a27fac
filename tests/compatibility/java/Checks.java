import java.io.IOException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/** Assertions, and waiting for them to hold. */
class Checks {
  /** Only a failing scenario waits this long, so it is generous enough for a crowded machine. */
  static final Duration PATIENCE = Duration.ofMinutes(2);

  /** A JVM's start takes many seconds of CPU, of which a crowded machine gives it a small share. */
  static final Duration START_PATIENCE = Duration.ofMinutes(8);

  private static final long FIRST_PAUSE_MS = 25;
  private static final long LONGEST_PAUSE_MS = 500;

  interface Action {
    void run() throws Exception;
  }

  /** Ends a wait at once: what went wrong will not come right. */
  static final class Fatal extends RuntimeException {
    private static final long serialVersionUID = 1;

    Fatal(String message, Throwable cause) {
      super(message, cause);
    }
  }

  static void check(boolean holds, String complaint) {
    if (!holds) {
      throw new AssertionError(complaint);
    }
  }

  static void equal(Object expected, Object actual) {
    check(Objects.equals(expected, actual), "expected " + expected + "\n but got " + actual);
  }

  static void refused(Class<? extends Exception> expected, Future<?> call) throws InterruptedException {
    try {
      throw new AssertionError("expected " + expected.getSimpleName() + " but got " + call.get());
    } catch (ExecutionException error) {
      if (!expected.isInstance(error.getCause())) {
        throw new AssertionError("expected " + expected.getSimpleName(), error.getCause());
      }
    }
  }

  /** Repeats until nothing is thrown. Brokers learn of a change one by one, so most reads need it. */
  static void eventually(Action assertions) throws Exception {
    within(PATIENCE, assertions);
  }

  static void within(Duration limit, Action assertions) throws Exception {
    long deadline = System.nanoTime() + limit.toNanos();
    for (long pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        assertions.run();
        return;
      } catch (AssertionError | ExecutionException | IOException error) {
        if (System.nanoTime() > deadline) {
          throw error;
        }
      }
      Thread.sleep(pauseMs);
    }
  }
}
