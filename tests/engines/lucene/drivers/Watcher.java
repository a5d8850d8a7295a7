import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.apache.lucene.index.DirectoryReader;

/** A reader on a thread of its own, which polls each millisecond and notes when it first held each commit. */
final class Watcher {
  private static final long POLL_INTERVAL_NS = 1_000_000;
  private static final long PATIENCE_NS = 30_000_000_000L;

  private final ConcurrentSkipListMap<Integer, Long> heldAtNs = new ConcurrentSkipListMap<>();
  private final AtomicInteger failedPolls = new AtomicInteger();
  private final Path index;
  private volatile Exception lastFailure;
  private DirectoryReader reader;

  private Watcher(Path index) {
    this.index = index;
  }

  /** The index need not exist yet. The thread lives as long as the JVM. */
  static Watcher start(Path index) {
    Watcher watcher = new Watcher(index);
    Thread thread = new Thread(watcher::pollForever);
    thread.setDaemon(true);
    thread.start();
    return watcher;
  }

  /** Waits for the reader to hold that commit or a later one; 0 if it did before commit() returned. */
  double lagMs(int commit, long returnedAtNs) throws IOException {
    long deadlineNs = System.nanoTime() + PATIENCE_NS;
    while (heldAtNs.ceilingEntry(commit) == null) {
      if (System.nanoTime() > deadlineNs) {
        throw new IOException("commit " + commit + " never reached " + index, lastFailure);
      }
      LockSupport.parkNanos(POLL_INTERVAL_NS);
    }
    return Math.max(0, heldAtNs.ceilingEntry(commit).getValue() - returnedAtNs) / 1e6;
  }

  /** Counts from the first commit that the reader held. */
  int failedPolls() {
    return failedPolls.get();
  }

  private void pollForever() {
    while (true) {
      try {
        poll();
      } catch (IOException | RuntimeException failure) {
        lastFailure = failure;
        if (reader != null) {
          failedPolls.incrementAndGet();
        }
      }
      LockSupport.parkNanos(POLL_INTERVAL_NS);
    }
  }

  private void poll() throws IOException {
    if (reader != null) {
      reader = Readers.reopen(reader);
    } else if (Files.isDirectory(index)) {
      reader = DirectoryReader.open(Access.MMAP.open(index));
    } else {
      return;
    }
    heldAtNs.putIfAbsent(Tally.of(reader).commit(), System.nanoTime());
  }
}
