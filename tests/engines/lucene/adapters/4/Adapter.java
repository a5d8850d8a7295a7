import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.Map;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.Document;
import org.apache.lucene.index.CheckIndex;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.MMapDirectory;
import org.apache.lucene.store.NIOFSDirectory;
import org.apache.lucene.util.Version;

/** The calls whose spelling depends on the version, for Lucene 4.10. */
final class Adapter {
  static Directory mmapDirectory(Path path) throws IOException {
    return new MMapDirectory(path.toFile());
  }

  static Directory nioDirectory(Path path) throws IOException {
    return new NIOFSDirectory(path.toFile());
  }

  static IndexWriterConfig writerConfig() {
    return new IndexWriterConfig(Version.LATEST, new StandardAnalyzer());
  }

  /** Makes the writer flush its documents to files, with no sync and no commit. */
  static DirectoryReader openOnWriter(IndexWriter writer) throws IOException {
    return DirectoryReader.open(writer, true);
  }

  static void setCommitData(IndexWriter writer, Map<String, String> data) {
    writer.setCommitData(data);
  }

  static boolean isClean(Path path, PrintStream report) throws IOException {
    try (Directory directory = nioDirectory(path)) {
      CheckIndex check = new CheckIndex(directory);
      check.setInfoStream(report);
      return check.checkIndex().clean;
    }
  }

  static Document storedFields(IndexReader reader, int document) throws IOException {
    return reader.document(document);
  }
}
