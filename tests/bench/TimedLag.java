import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.store.Directory;

/**
 * Usage: TimedLag WRITER_INDEX READER_INDEX [RSYNC_DESTINATION]
 *
 * <p>Makes commits 100 ms apart, and answers each of these lines with the number of failed polls so far,
 * and then the milliseconds from each commit() returning to a reader holding that commit. The writer
 * never waits for the reader, so a stall shows in every commit that it delays. Given rsync's name for
 * the reader's folder, it sends each commit there.
 *
 * <pre>
 * commit COUNT             that many commits
 * warm COUNT               the same, but each as soon as the reader holds the last
 * merge COUNT SEGMENTS     commits until those segments are merged in, and then that many more
 * prepare BYTES SEGMENTS   no commit; writes segments for merge
 * </pre>
 */
final class TimedLag {
  private static final int BATCH_SIZE = 100;
  private static final long COMMIT_INTERVAL_NS = 100_000_000;

  private final Map<Integer, Long> returnedAtNs = new TreeMap<>();
  private final Path source;
  private final Directory directory;
  private final IndexWriter writer;
  private final Watcher watcher;
  private final String rsyncDestination;
  private Tally tally = Tally.EMPTY;

  public static void main(String[] args) throws Exception {
    TimedLag run = new TimedLag(args);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split(" ", 3);
      long amount = Long.parseLong(words[1]);
      switch (words[0]) {
        case "commit" -> run.commit(amount);
        case "warm" -> run.warmUp(amount);
        case "merge" -> run.merge(Path.of(words[2]), amount);
        case "prepare" -> LargeMerge.prepare(Path.of(words[2]), amount);
        default -> throw new IllegalArgumentException("no command named " + words[0]);
      }
      System.out.println(run.takeLags());
    }
  }

  private TimedLag(String[] args) throws IOException {
    source = Path.of(args[0]);
    directory = LargeMerge.paced(Access.MMAP.open(source));
    writer = new IndexWriter(directory, Adapter.writerConfig());
    watcher = Watcher.start(Path.of(args[1]));
    rsyncDestination = args.length > 2 ? args[2] : null;
  }

  private String takeLags() throws IOException {
    StringJoiner lags = new StringJoiner(" ");
    for (Map.Entry<Integer, Long> returned : returnedAtNs.entrySet()) {
      lags.add(Double.toString(watcher.lagMs(returned.getKey(), returned.getValue())));
    }
    returnedAtNs.clear();
    return watcher.failedPolls() + " " + lags;
  }

  private void merge(Path segments, long commitsAfter) throws Exception {
    FutureTask<Long> merge = new FutureTask<>(() -> LargeMerge.run(segments, writer));
    new Thread(merge).start();
    while (!merge.isDone()) {
      commit();
    }
    merge.get();
    commit(commitsAfter);
    // A replica that is behind would skip the large segment if it were deleted now.
    watcher.lagMs(tally.commit(), 0);
    LargeMerge.delete(writer);
    commit();
  }

  private void commit(long count) throws Exception {
    for (long i = 0; i < count; i++) {
      commit();
    }
  }

  private void warmUp(long count) throws Exception {
    for (long i = 0; i < count; i++) {
      commitNow();
      watcher.lagMs(tally.commit(), 0);
    }
  }

  private void commit() throws Exception {
    long nextStartNs = System.nanoTime() + COMMIT_INTERVAL_NS;
    commitNow();
    LockSupport.parkNanos(nextStartNs - System.nanoTime());
  }

  private void commitNow() throws Exception {
    for (int slot = 0; slot < BATCH_SIZE; slot++) {
      writer.addDocument(Corpus.document(tally.nextBatch(), slot));
    }
    tally = tally.commit(writer, BATCH_SIZE, 0);
    returnedAtNs.put(tally.commit(), System.nanoTime());
    if (rsyncDestination != null) {
      snapshotAndRsync();
    }
  }

  /** Hard links keep the commit's files from the writer's deletes for as long as rsync needs them. */
  private void snapshotAndRsync() throws Exception {
    Path snapshot = Files.createDirectory(source.resolveSibling("snapshot"));
    for (String name : DirectoryReader.listCommits(directory).get(0).getFileNames()) {
      Files.createLink(snapshot.resolve(name), source.resolve(name));
    }
    ProcessBuilder rsync =
        new ProcessBuilder(
            "rsync", "-a", "--delay-updates", "--delete-after", snapshot + "/", rsyncDestination + "/");
    if (rsync.redirectError(ProcessBuilder.Redirect.INHERIT).start().waitFor() != 0) {
      throw new IOException("rsync to " + rsyncDestination + " failed");
    }
    Trees.delete(snapshot);
  }
}
