import java.io.IOException;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.store.Directory;
import org.apache.lucene.util.IOUtils;

/**
 * Usage: ChaosReader NODE INDEX MMAP|NIO HISTORY
 *
 * <p>Opens, searches and reopens an index, and notes each outcome without judging it. As an application
 * should, it opens afresh when the incarnation changes. At the end it notes all that the index holds.
 */
final class ChaosReader {
  private static final int POLL_INTERVAL_MS = 100;
  private static final int REOPENS_PER_FRESH_OPEN = 3;

  public static void main(String[] args) throws Exception {
    ChaosNode node = new ChaosNode(args);
    while (ChaosNode.running()) {
      follow(node);
      Thread.sleep(POLL_INTERVAL_MS);
    }
    try (Directory directory = node.directory();
        DirectoryReader reader = DirectoryReader.open(directory)) {
      Link.verified(reader);
      node.note("holds", String.join(" ", Link.idsIn(reader)));
    }
  }

  private static void follow(ChaosNode node) throws IOException, InterruptedException {
    long since = System.nanoTime();
    long epoch = node.epoch();
    String incarnation = node.incarnation();
    String step = "open";
    DirectoryReader reader = null;
    try (Directory directory = node.directory()) {
      for (int reopens = 0; reopens <= REOPENS_PER_FRESH_OPEN; reopens++) {
        step = "open";
        reader = reader == null ? DirectoryReader.open(directory) : Readers.reopen(reader);
        Link shown = Link.verified(reader);
        node.note("shown", shown.id(), epoch, incarnation, node.incarnation());

        Thread.sleep(POLL_INTERVAL_MS);
        step = "search";
        Link.verified(reader);
        if (!node.incarnation().equals(incarnation)) {
          return;
        }
      }
    } catch (IOException | RuntimeException failure) {
      node.note("failed", step, since, incarnation, node.incarnation(), failure);
    } finally {
      IOUtils.closeWhileHandlingException(reader);
    }
  }
}
