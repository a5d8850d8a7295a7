import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

final class Trees {
  private static final int CLEANERS = 4;

  static void delete(Path root) throws IOException {
    try (Stream<Path> paths = Files.walk(root)) {
      for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(path);
      }
    }
  }

  static void moveAside(Path root) throws IOException {
    Files.move(root, root.resolveSibling(root.getFileName() + ".deleted"));
  }

  static void cleanUpConcurrently(Path root) {
    Runnable cleaner = () -> deleteWhatIsLeft(root.toFile());
    CompletableFuture.allOf(
            Stream.generate(() -> CompletableFuture.runAsync(cleaner, task -> new Thread(task).start()))
                .limit(CLEANERS)
                .toArray(CompletableFuture<?>[]::new))
        .join();
  }

  /** Ignores failures, since another cleaner may have been there first. */
  private static void deleteWhatIsLeft(File file) {
    File[] children = file.listFiles();
    if (children != null) {
      Stream.of(children).forEach(Trees::deleteWhatIsLeft);
    }
    file.delete();
  }
}
