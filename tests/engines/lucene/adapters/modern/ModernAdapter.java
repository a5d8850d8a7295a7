import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.Map;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.index.CheckIndex;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.FSDirectory;
import org.apache.lucene.store.MMapDirectory;
import org.apache.lucene.store.NIOFSDirectory;
import org.apache.lucene.store.NoLockFactory;

/** The part of the adapter that Lucene 8 and 10 share. */
abstract class ModernAdapter {
  static Directory mmapDirectory(Path path) throws IOException {
    return new MMapDirectory(path);
  }

  static Directory nioDirectory(Path path) throws IOException {
    return new NIOFSDirectory(path);
  }

  static IndexWriterConfig writerConfig() {
    return new IndexWriterConfig(new StandardAnalyzer());
  }

  /** Makes the writer flush its documents to files, with no sync and no commit. */
  static DirectoryReader openOnWriter(IndexWriter writer) throws IOException {
    return DirectoryReader.open(writer);
  }

  static void setCommitData(IndexWriter writer, Map<String, String> data) {
    writer.setLiveCommitData(data.entrySet());
  }

  /** Takes no lock, because a replica refuses the writer lock that CheckIndex asks for. */
  static boolean isClean(Path path, PrintStream report) throws IOException {
    try (Directory directory = FSDirectory.open(path, NoLockFactory.INSTANCE);
        CheckIndex check = new CheckIndex(directory)) {
      check.setInfoStream(report);
      return check.checkIndex().clean;
    }
  }
}
