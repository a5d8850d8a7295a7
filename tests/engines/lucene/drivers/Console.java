import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Path;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.store.Directory;

/**
 * Usage: Console MMAP|NIO
 *
 * <p>Lucene one step at a time, so that a test can force the order of a race. Each line of standard
 * input is a command, answered by one line: "ok [RESULT]" or "error EXCEPTION".
 */
final class Console {
  private final Access access;
  private IndexWriter writer;
  private Tally committed;
  private int uncommitted;
  private DirectoryReader reader;

  private Console(Access access) {
    this.access = access;
  }

  public static void main(String[] args) throws IOException {
    Console console = new Console(Access.valueOf(args[0]));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split(" ", 2);
      try {
        System.out.println("ok " + console.run(words[0], words.length > 1 ? words[1] : ""));
      } catch (Exception failure) {
        failure.printStackTrace();
        System.out.println("error " + describe(failure));
      }
    }
  }

  private String run(String command, String argument) throws IOException {
    switch (command) {
      case "open" -> openWriter(Path.of(argument));
      case "add" -> add(Integer.parseInt(argument));
      case "flush" -> Adapter.openOnWriter(writer).close();
      case "merge" -> writer.forceMerge(1);
      case "rollback" -> writer.rollback();
      case "close" -> writer.close();
      case "delete-tree" -> Trees.delete(Path.of(argument));
      case "rename-tree" -> Trees.moveAside(Path.of(argument));
      case "clean-up" -> Trees.cleanUpConcurrently(Path.of(argument));
      case "check" -> check(Path.of(argument));
      case "close-reader" -> closeReader();
      default -> {
        return runForTally(command, argument).line();
      }
    }
    return "";
  }

  private Tally runForTally(String command, String argument) throws IOException {
    return switch (command) {
      case "commit" -> commit();
      case "open-reader" -> openReader(Path.of(argument));
      case "search" -> Tally.verified(reader);
      case "reopen" -> Tally.verified(reader = Readers.reopen(reader));
      default -> throw new IllegalArgumentException("no command named " + command);
    };
  }

  private void openWriter(Path index) throws IOException {
    Directory directory = access.open(index);
    writer = new IndexWriter(directory, Adapter.writerConfig());
    committed = Tally.lastIn(directory);
    uncommitted = 0;
  }

  private void add(int documents) throws IOException {
    for (int i = 0; i < documents; i++) {
      writer.addDocument(Corpus.document(committed.nextBatch(), uncommitted));
      uncommitted++;
    }
  }

  private Tally commit() throws IOException {
    committed = committed.commit(writer, uncommitted, 0);
    uncommitted = 0;
    return committed;
  }

  private Tally openReader(Path index) throws IOException {
    closeReader();
    reader = DirectoryReader.open(access.open(index));
    return Tally.verified(reader);
  }

  private void closeReader() throws IOException {
    if (reader != null) {
      reader.close();
      reader = null;
    }
  }

  private static void check(Path index) throws IOException {
    ByteArrayOutputStream report = new ByteArrayOutputStream();
    if (!Adapter.isClean(index, new PrintStream(report, true))) {
      report.writeTo(System.err);
      throw new IOException("CheckIndex found damage in " + index);
    }
  }

  private static String describe(Throwable failure) {
    String text = failure.toString().replace('\n', ' ');
    return failure.getCause() == null ? text : text + ", caused by " + describe(failure.getCause());
  }
}
