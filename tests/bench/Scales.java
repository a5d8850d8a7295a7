import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.lucene.index.IndexCommit;
import org.apache.lucene.index.IndexDeletionPolicy;
import org.apache.lucene.index.KeepOnlyLastCommitDeletionPolicy;

/** Lucene's usual deletion policy, which also weighs each file that was ever committed. */
final class Scales extends IndexDeletionPolicy {
  private final IndexDeletionPolicy usual = new KeepOnlyLastCommitDeletionPolicy();
  private final Map<String, Long> lengths = new HashMap<>();

  @Override
  public void onInit(List<? extends IndexCommit> commits) throws IOException {
    usual.onInit(commits);
  }

  @Override
  public void onCommit(List<? extends IndexCommit> commits) throws IOException {
    IndexCommit newest = commits.getLast();
    for (String name : newest.getFileNames()) {
      lengths.put(name, newest.getDirectory().fileLength(name));
    }
    usual.onCommit(commits);
  }

  long committedBytes() {
    return lengths.values().stream().mapToLong(Long::longValue).sum();
  }
}
