import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.store.Directory;

/**
 * Usage: CommitLoop INDEX MMAP|NIO LAST_COMMIT
 *
 * <p>Carries an index on to that commit, with two indexing threads, deletes, background merges and
 * rollbacks. Prints "COMMIT DOCUMENTS" once each commit has returned.
 */
final class CommitLoop {
  private static final int BATCH_SIZE = 10;
  private static final int COMMITS_PER_ROLLBACK = 40;

  private final ExecutorService indexers = Executors.newFixedThreadPool(2);
  private final Directory directory;
  private Tally tally;

  private CommitLoop(Directory directory) throws IOException {
    this.directory = directory;
    this.tally = Tally.lastIn(directory);
  }

  public static void main(String[] args) throws Exception {
    try (Directory directory = Access.valueOf(args[1]).open(Path.of(args[0]))) {
      new CommitLoop(directory).runTo(Integer.parseInt(args[2]));
    }
  }

  private void runTo(int lastCommit) throws Exception {
    try {
      while (tally.commit() < lastCommit) {
        runOneWriter(Math.min(lastCommit, tally.commit() + COMMITS_PER_ROLLBACK));
      }
    } finally {
      indexers.shutdown();
    }
  }

  /** Ends by rolling back flushed files, so that the next writer reuses their names for other bytes. */
  private void runOneWriter(int lastCommit) throws Exception {
    IndexWriterConfig config = Adapter.writerConfig();
    config.setUseCompoundFile(tally.commit() / COMMITS_PER_ROLLBACK % 2 == 0);
    IndexWriter writer = new IndexWriter(directory, config);
    while (tally.commit() < lastCommit) {
      addBatch(writer, tally.nextBatch());
      tally = tally.commit(writer, BATCH_SIZE, deleteOlderDocuments(writer, tally.nextBatch()));
      System.out.println(tally.line());
    }
    addBatch(writer, -tally.nextBatch());
    Adapter.openOnWriter(writer).close();
    writer.rollback();
  }

  private void addBatch(IndexWriter writer, int batch) throws Exception {
    for (Future<Void> half : indexers.invokeAll(List.of(adder(writer, batch, 0), adder(writer, batch, 1)))) {
      half.get();
    }
  }

  private static Callable<Void> adder(IndexWriter writer, int batch, int firstSlot) {
    return () -> {
      for (int slot = firstSlot; slot < BATCH_SIZE; slot += 2) {
        writer.addDocument(Corpus.document(batch, slot));
      }
      return null;
    };
  }

  /** Deletes one recent document and one long merged away. No two batches choose the same one. */
  private static int deleteOlderDocuments(IndexWriter writer, int batch) throws IOException {
    if (batch == 1) {
      return 0;
    }
    writer.deleteDocuments(Corpus.idTerm(batch - 1, 2), Corpus.idTerm(batch / 2, batch % 2));
    return 2;
  }
}
