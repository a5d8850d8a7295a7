import java.io.Closeable;
import java.io.IOException;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.store.Directory;

/**
 * Usage: ChaosWriter NODE INDEX MMAP|NIO HISTORY
 *
 * <p>Opens a writer whenever its node says that it is the primary. It then commits until a call fails,
 * and never asks again, so only ixfs can stop it on a primary that has been replaced.
 */
final class ChaosWriter {
  private static final int POLL_INTERVAL_MS = 40;
  private static final int COMMIT_INTERVAL_MS = 120;
  private static final int COMMITS_PER_PLAIN_ONE = 4;

  public static void main(String[] args) throws Exception {
    ChaosNode node = new ChaosNode(args);
    warmUp(node);
    while (ChaosNode.running()) {
      long epoch = node.epochAsPrimary();
      if (epoch != 0) {
        node.note("leads", epoch);
        try {
          write(node, epoch);
        } catch (IOException | RuntimeException failure) {
          node.note("gave-up", failure);
        }
      }
      Thread.sleep(POLL_INTERVAL_MS);
    }
  }

  /** Keeps the loading of Lucene's classes out of the time that a failover takes. */
  private static void warmUp(ChaosNode node) throws IOException {
    try (Directory directory = node.scratchDirectory();
        IndexWriter writer = new IndexWriter(directory, Adapter.writerConfig())) {
      Link.ORIGIN.next().addTo(writer);
      writer.commit();
      lastIn(directory);
    }
  }

  private static void write(ChaosNode node, long epoch) throws IOException, InterruptedException {
    try (Directory directory = node.directory()) {
      IndexWriter writer = new IndexWriter(directory, Adapter.writerConfig());
      Closeable rollback = writer::rollback;
      try (rollback) {
        // Otherwise the lock may belong to a later epoch than the one that the history would name.
        if (node.epochAsPrimary() != epoch) {
          return;
        }
        Link last = lastIn(directory);
        for (int pauseMs = 0; ChaosNode.running(); pauseMs = COMMIT_INTERVAL_MS) {
          Link next = last.next();
          next.addTo(writer);
          // A fault in the pause after this leaves only the rename to do, which is how a history comes to fork.
          if (next.depth() % COMMITS_PER_PLAIN_ONE != 0) {
            writer.prepareCommit();
          }
          Thread.sleep(pauseMs);
          node.note("begin", next.id(), last.id(), epoch);
          writer.commit();
          node.note("acknowledged", next.id());
          last = next;
        }
      }
    }
  }

  private static Link lastIn(Directory directory) throws IOException {
    if (!DirectoryReader.indexExists(directory)) {
      return Link.ORIGIN;
    }
    try (DirectoryReader reader = DirectoryReader.open(directory)) {
      return Link.verified(reader);
    }
  }
}
