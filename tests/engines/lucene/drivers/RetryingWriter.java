import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Path;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.store.Directory;
import org.apache.lucene.util.IOUtils;

/**
 * Usage: RetryingWriter INDEX CLOSE_ALL|KEEP_DIRECTORY
 *
 * <p>Commits once for each line of standard input, and answers "ok COMMIT DOCUMENTS" or "error
 * EXCEPTION". After a failure it tidies up as an application would, and opens a new writer next time.
 */
final class RetryingWriter {
  private static final int BATCH_SIZE = 10;

  /** A directory remembers the deletes that failed, and tries them again when it is used or closed. */
  private enum Habit {
    CLOSE_ALL,
    /** Until a writer fails to open on it. */
    KEEP_DIRECTORY
  }

  private final Path index;
  private final Habit habit;
  private Directory directory;
  private IndexWriter writer;
  private Tally tally;

  private RetryingWriter(Path index, Habit habit) {
    this.index = index;
    this.habit = habit;
  }

  public static void main(String[] args) throws IOException {
    RetryingWriter self = new RetryingWriter(Path.of(args[0]), Habit.valueOf(args[1]));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    while (input.readLine() != null) {
      try {
        System.out.println("ok " + self.commit().line());
      } catch (IOException | RuntimeException failure) {
        failure.printStackTrace();
        self.tidyUp();
        System.out.println("error " + failure.toString().replace('\n', ' '));
      }
    }
  }

  private Tally commit() throws IOException {
    if (directory == null) {
      directory = Access.NIO.open(index);
    }
    if (writer == null) {
      writer = new IndexWriter(directory, Adapter.writerConfig());
      tally = Tally.lastIn(directory);
    }
    for (int slot = 0; slot < BATCH_SIZE; slot++) {
      writer.addDocument(Corpus.document(tally.nextBatch(), slot));
    }
    tally = tally.commit(writer, BATCH_SIZE, 0);
    return tally;
  }

  private void tidyUp() {
    if (writer != null) {
      IOUtils.closeWhileHandlingException(writer::rollback);
    }
    if (habit == Habit.CLOSE_ALL || writer == null) {
      IOUtils.closeWhileHandlingException(directory);
      directory = null;
    }
    writer = null;
  }
}
