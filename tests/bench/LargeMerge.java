import java.io.IOException;
import java.nio.file.Path;
import java.util.SplittableRandom;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.StoredField;
import org.apache.lucene.index.CodecReader;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.NoMergePolicy;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.FilterDirectory;
import org.apache.lucene.store.IOContext;
import org.apache.lucene.store.IndexOutput;
import org.apache.lucene.store.RateLimitedIndexOutput;
import org.apache.lucene.store.RateLimiter;

/**
 * Has Lucene merge prepared segments into one large segment of another index. They hold mostly stored
 * bytes, since text of that size would take minutes to index.
 */
final class LargeMerge {
  private static final int BATCH = -1;
  private static final int DOCUMENT_BYTES = 50_000;
  private static final double MEBIBYTES_PER_SECOND = 50;

  static void prepare(Path segments, long bytes) throws IOException {
    SplittableRandom random = new SplittableRandom(1);
    try (Directory directory = Access.MMAP.open(segments);
        IndexWriter writer =
            new IndexWriter(
                directory,
                Adapter.writerConfig().setMergePolicy(NoMergePolicy.INSTANCE).setUseCompoundFile(false))) {
      for (int slot = 0; slot < bytes / DOCUMENT_BYTES; slot++) {
        byte[] noise = new byte[DOCUMENT_BYTES];
        random.nextBytes(noise);
        Document document = Corpus.document(BATCH, slot);
        document.add(new StoredField("noise", noise));
        writer.addDocument(document);
        if (slot % 1000 == 999) {
          writer.flush();
        }
      }
    }
  }

  /** Stored bytes merge far faster than text does, so this holds merges to a pace that text could have. */
  static Directory paced(Directory directory) {
    return new FilterDirectory(directory) {
      @Override
      public IndexOutput createOutput(String name, IOContext context) throws IOException {
        IndexOutput output = super.createOutput(name, context);
        if (context.mergeInfo() == null) {
          return output;
        }
        return new RateLimitedIndexOutput(new RateLimiter.SimpleRateLimiter(MEBIBYTES_PER_SECOND), output);
      }
    };
  }

  static long run(Path segments, IndexWriter writer) throws IOException {
    try (Directory directory = Access.MMAP.open(segments);
        DirectoryReader reader = DirectoryReader.open(directory)) {
      return writer.addIndexes(
          reader.leaves().stream().map(leaf -> (CodecReader) leaf.reader()).toArray(CodecReader[]::new));
    }
  }

  /** The next commit drops the whole segment. */
  static void delete(IndexWriter writer) throws IOException {
    writer.deleteDocuments(Corpus.batchTerm(BATCH));
  }
}
