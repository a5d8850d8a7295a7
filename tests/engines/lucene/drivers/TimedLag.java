import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.store.Directory;

/**
 * Usage: TimedLag WRITER_INDEX READER_INDEX COMMITS [RSYNC_DESTINATION]
 *
 * <p>Prints the milliseconds from each commit() returning to a reader holding that commit, and then
 * the number of failed polls. Given rsync's name for the reader's folder, it sends each commit there.
 */
final class TimedLag {
  private static final int BATCH_SIZE = 100;
  private static final int WARM_UP_COMMITS = 20;
  private static final long COMMIT_INTERVAL_NS = 100_000_000;

  public static void main(String[] args) throws Exception {
    Path source = Path.of(args[0]);
    int lastCommit = WARM_UP_COMMITS + Integer.parseInt(args[2]);

    Watcher watcher = Watcher.start(Path.of(args[1]));
    try (Directory directory = Access.MMAP.open(source);
        IndexWriter writer = new IndexWriter(directory, Adapter.writerConfig())) {
      Tally tally = Tally.EMPTY;
      while (tally.commit() < lastCommit) {
        long nextStartNs = System.nanoTime() + COMMIT_INTERVAL_NS;
        for (int slot = 0; slot < BATCH_SIZE; slot++) {
          writer.addDocument(Corpus.document(tally.nextBatch(), slot));
        }
        tally = tally.commit(writer, BATCH_SIZE, 0);
        long returnedAtNs = System.nanoTime();
        if (args.length > 3) {
          snapshotAndRsync(directory, source, args[3]);
        }
        double lagMs = watcher.lagMs(tally.commit(), returnedAtNs);
        if (tally.commit() > WARM_UP_COMMITS) {
          System.out.println(lagMs);
          LockSupport.parkNanos(nextStartNs - System.nanoTime());
        }
      }
    }
    System.out.println(watcher.failedPolls());
  }

  /** Hard links keep the commit's files from the writer's deletes for as long as rsync needs them. */
  private static void snapshotAndRsync(Directory directory, Path source, String target) throws Exception {
    Path snapshot = Files.createDirectory(source.resolveSibling("snapshot"));
    for (String name : DirectoryReader.listCommits(directory).get(0).getFileNames()) {
      Files.createLink(snapshot.resolve(name), source.resolve(name));
    }
    ProcessBuilder rsync =
        new ProcessBuilder("rsync", "-a", "--delay-updates", "--delete-after", snapshot + "/", target + "/");
    if (rsync.inheritIO().start().waitFor() != 0) {
      throw new IOException("rsync to " + target + " failed");
    }
    Trees.delete(snapshot);
  }
}
