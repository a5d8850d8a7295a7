import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.index.Term;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.search.TermQuery;
import org.apache.lucene.store.Directory;

/**
 * Usage: TimedLoads
 *
 * <p>Answers each line "bulk|commit|refresh|search SIZE INDEX" with the seconds that load took. One
 * JVM serves every peer, so that all of them are measured with the same compiled code. With "weigh"
 * before a line, the answer is the bytes of all files that were in any commit.
 */
final class TimedLoads {
  private static final String WEIGH = "weigh ";
  private static final int BATCH_SIZE = 100;
  private static final int HITS_PER_QUERY = 10;
  /** Made beforehand, to keep the making out of the times. */
  private static final String[] TEXTS =
      LongStream.range(0, 50_000).mapToObj(Corpus::text).toArray(String[]::new);

  public static void main(String[] args) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      boolean weigh = line.startsWith(WEIGH);
      String[] words = line.substring(weigh ? WEIGH.length() : 0).split(" ", 3);
      Scales scales = new Scales();
      IndexWriterConfig config = Adapter.writerConfig();
      if (weigh) {
        config.setIndexDeletionPolicy(scales);
      }
      System.gc();
      long startNs = System.nanoTime();
      try (Directory directory = Access.MMAP.open(Path.of(words[2]))) {
        run(words[0], Integer.parseInt(words[1]), directory, config);
      }
      System.out.println(weigh ? scales.committedBytes() : (System.nanoTime() - startNs) / 1e9);
    }
  }

  private static void run(String load, int size, Directory directory, IndexWriterConfig config)
      throws IOException {
    if (load.equals("search")) {
      search(directory, size);
      return;
    }
    try (IndexWriter writer = new IndexWriter(directory, config)) {
      int batches = size / BATCH_SIZE;
      switch (load) {
        case "bulk" -> bulk(writer, batches);
        case "commit" -> commitEachBatch(writer, batches);
        case "refresh" -> refreshEachBatch(writer, batches);
        default -> throw new IllegalArgumentException("no load named " + load);
      }
    }
  }

  private static void bulk(IndexWriter writer, int batches) throws IOException {
    for (int batch = 0; batch < batches; batch++) {
      addBatch(writer, batch);
    }
  }

  private static void commitEachBatch(IndexWriter writer, int batches) throws IOException {
    for (int batch = 0; batch < batches; batch++) {
      addBatch(writer, batch);
      writer.commit();
    }
  }

  private static void refreshEachBatch(IndexWriter writer, int batches) throws IOException {
    DirectoryReader reader = Adapter.openOnWriter(writer);
    for (int batch = 0; batch < batches; batch++) {
      addBatch(writer, batch);
      reader = Readers.reopen(reader);
    }
    reader.close();
  }

  private static void addBatch(IndexWriter writer, int batch) throws IOException {
    for (int slot = 0; slot < BATCH_SIZE; slot++) {
      writer.addDocument(Corpus.document(batch, slot, TEXTS[(batch * BATCH_SIZE + slot) % TEXTS.length]));
    }
  }

  /** Runs term queries, and fetches the best hit of each. */
  private static void search(Directory directory, int queries) throws IOException {
    try (DirectoryReader reader = DirectoryReader.open(directory)) {
      IndexSearcher searcher = new IndexSearcher(reader);
      SplittableRandom random = new SplittableRandom(1);
      for (int i = 0; i < queries; i++) {
        TermQuery query = new TermQuery(new Term(Corpus.BODY, Corpus.word(random)));
        ScoreDoc[] hits = searcher.search(query, HITS_PER_QUERY).scoreDocs;
        if (hits.length > 0) {
          Adapter.storedFields(reader, hits[0].doc);
        }
      }
    }
  }
}
