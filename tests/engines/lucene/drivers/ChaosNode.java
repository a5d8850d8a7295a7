import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.UserDefinedFileAttributeView;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.lucene.store.Directory;

/**
 * One node as the chaos test's drivers see it, from their arguments: NODE INDEX MMAP|NIO HISTORY.
 *
 * <p>The history's lines are described in tests/mounted/harness/history.py.
 */
final class ChaosNode {
  static final String UNKNOWN = "-";

  private static final Pattern PRIMARY = Pattern.compile("\"writable\":\\s*true");
  /** The node's own position comes before those of its replicas and indexes. */
  private static final Pattern EPOCH = Pattern.compile("\"position\":\\s*\"(\\d+):");
  private static final Pattern INCARNATION = Pattern.compile("\"incarnation\":\\s*\"(\\w+)\"");

  private final ByteBuffer buffer = ByteBuffer.allocateDirect(64 * 1024);
  private final String name;
  private final Path index;
  private final Access access;
  private final OutputStream history;

  ChaosNode(String[] args) throws IOException {
    name = args[0];
    index = Path.of(args[1]);
    access = Access.valueOf(args[2]);
    history = new FileOutputStream(args[3], true);
  }

  /** True until a line arrives on standard input. */
  static boolean running() throws IOException {
    return System.in.available() == 0;
  }

  Directory directory() throws IOException {
    return access.open(index);
  }

  /** A folder beside the mount, on the host's own disk. */
  Directory scratchDirectory() throws IOException {
    return access.open(index.getParent().resolveSibling("scratch"));
  }

  /** The epoch of the node's position, or 0 if its mount is dead. */
  long epoch() {
    return epochIn(attribute(index.getParent(), "status"));
  }

  /** The epoch in which the node says that it takes changes, or 0. */
  long epochAsPrimary() {
    String status = attribute(index.getParent(), "status");
    return PRIMARY.matcher(status).find() ? epochIn(status) : 0;
  }

  String incarnation() {
    Matcher found = INCARNATION.matcher(attribute(index, "index"));
    return found.find() ? found.group(1) : UNKNOWN;
  }

  /** One write for each line, since many processes append to the history. */
  void note(String kind, Object... words) throws IOException {
    StringJoiner line = new StringJoiner(" ", "", "\n");
    line.add(Long.toString(System.nanoTime())).add(kind).add(name);
    for (Object word : words) {
      line.add(word.toString().replace('\n', ' '));
    }
    history.write(line.toString().getBytes(StandardCharsets.UTF_8));
  }

  private static long epochIn(String status) {
    Matcher found = EPOCH.matcher(status);
    return found.find() ? Long.parseLong(found.group(1)) : 0;
  }

  private String attribute(Path path, String attribute) {
    try {
      buffer.clear();
      Files.getFileAttributeView(path, UserDefinedFileAttributeView.class).read("ixfs." + attribute, buffer);
      return StandardCharsets.UTF_8.decode(buffer.flip()).toString();
    } catch (IOException noMount) {
      return "";
    }
  }
}
