import java.io.IOException;
import java.nio.file.Path;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.store.Directory;

/**
 * Usage: ReopenLoop INDEX MMAP|NIO
 *
 * <p>Reopens an index until a line arrives on standard input, and prints "COMMIT DOCUMENTS" for each
 * commit that it sees. It dies at the first failed open, wrong count or step backwards.
 */
final class ReopenLoop {
  private static final int POLL_INTERVAL_MS = 15;
  /** A reopen reuses the segments it already has; only a fresh open needs every file to be there. */
  private static final int POLLS_PER_FRESH_OPEN = 10;

  private static Tally seen = Tally.EMPTY;

  public static void main(String[] args) throws Exception {
    try (Directory directory = Access.valueOf(args[1]).open(Path.of(args[0]))) {
      while (System.in.available() == 0) {
        follow(directory, POLLS_PER_FRESH_OPEN);
      }
      follow(directory, 0);
    }
  }

  private static void follow(Directory directory, int polls) throws Exception {
    DirectoryReader reader = DirectoryReader.open(directory);
    check(reader);
    for (int i = 0; i < polls; i++) {
      Thread.sleep(POLL_INTERVAL_MS);
      DirectoryReader previous = reader;
      reader = Readers.reopen(reader);
      if (reader != previous) {
        check(reader);
      }
    }
    reader.close();
  }

  private static void check(DirectoryReader reader) throws IOException {
    Tally tally = Tally.verified(reader);
    if (tally.commit() < seen.commit()) {
      throw new IllegalStateException("went back from " + seen + " to " + tally);
    }
    if (tally.commit() > seen.commit()) {
      System.out.println(tally.line());
    }
    seen = tally;
  }
}
