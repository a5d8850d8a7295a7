import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.StoredField;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.Query;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.store.Directory;
import org.apache.lucene.util.QueryBuilder;
import org.apache.lucene.util.Version;

/**
 * Usage: Demo PRIMARY_INDEX REPLICA_INDEX TEXT_FOLDER PHRASE...
 *
 * <p>Commits each text on the primary, a paragraph to a document, and looks for the phrases on the replica.
 */
final class Demo {
  private static final String SOURCE = "source";
  private static final int HITS_SHOWN = 3;
  private static final int EXCERPT_LENGTH = 72;

  public static void main(String[] args) throws IOException {
    Path replica = Path.of(args[1]);
    index(Path.of(args[0]), Path.of(args[2]), Watcher.start(replica));
    try (Directory directory = Access.MMAP.open(replica);
        DirectoryReader reader = DirectoryReader.open(directory)) {
      System.out.printf("%nSearching %d paragraphs in %s%n", reader.numDocs(), replica);
      for (String phrase : Arrays.copyOfRange(args, 3, args.length)) {
        search(reader, phrase);
      }
    }
  }

  private static void index(Path primary, Path textFolder, Watcher replica) throws IOException {
    System.out.printf("Lucene %s indexes %s into %s%n", Version.LATEST, textFolder, primary);
    try (Directory directory = Access.MMAP.open(primary);
        IndexWriter writer = new IndexWriter(directory, Adapter.writerConfig())) {
      Tally tally = Tally.EMPTY;
      for (Path text : textsIn(textFolder)) {
        tally = tally.commit(writer, addParagraphs(writer, tally.nextBatch(), text), 0);
        double lagMs = replica.lagMs(tally.commit(), System.nanoTime());
        System.out.printf(
            "  commit %2d  %-11s %4d paragraphs, searchable on the replica after %5.1f ms%n",
            tally.commit(), text.getFileName(), tally.added(), lagMs);
      }
    }
  }

  private static List<Path> textsIn(Path folder) throws IOException {
    try (Stream<Path> paths = Files.list(folder)) {
      return paths.filter(path -> Files.isRegularFile(path, LinkOption.NOFOLLOW_LINKS)).sorted().toList();
    }
  }

  private static int addParagraphs(IndexWriter writer, int batch, Path text) throws IOException {
    String[] paragraphs = Files.readString(text).split("\n\\s*\n");
    for (int slot = 0; slot < paragraphs.length; slot++) {
      Document document = Corpus.document(batch, slot, paragraphs[slot].replaceAll("\\s+", " ").strip());
      document.add(new StoredField(SOURCE, text.getFileName().toString()));
      writer.addDocument(document);
    }
    return paragraphs.length;
  }

  private static void search(DirectoryReader reader, String phrase) throws IOException {
    QueryBuilder builder = new QueryBuilder(Adapter.writerConfig().getAnalyzer());
    Query query = builder.createPhraseQuery(Corpus.BODY, phrase);
    ScoreDoc[] hits = new IndexSearcher(reader).search(query, reader.maxDoc()).scoreDocs;
    System.out.printf("  \"%s\": %d hits%n", phrase, hits.length);
    for (ScoreDoc hit : Arrays.copyOf(hits, Math.min(HITS_SHOWN, hits.length))) {
      Document document = Adapter.storedFields(reader, hit.doc);
      System.out.printf("    %-11s %s%n", document.get(SOURCE), excerpt(document.get(Corpus.BODY), phrase));
    }
  }

  private static String excerpt(String paragraph, String phrase) {
    int start = paragraph.lastIndexOf(' ', paragraph.toLowerCase().indexOf(phrase) - EXCERPT_LENGTH / 4) + 1;
    return paragraph.substring(start, Math.min(paragraph.length(), start + EXCERPT_LENGTH));
  }
}
