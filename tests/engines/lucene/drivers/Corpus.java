import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.StringField;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.Term;

/** Repeatable documents of 100 words, a few of them common and most of them rare. */
final class Corpus {
  static final String BODY = "body";

  private static final String ID = "id";
  private static final String BATCH = "batch";
  private static final int WORDS_PER_DOCUMENT = 100;
  private static final String[] VOCABULARY =
      IntStream.range(0, 50_000).mapToObj(rank -> "w" + rank).toArray(String[]::new);

  /** Draws a word with a chance of about 1 / rank, as in natural text. */
  static String word(SplittableRandom random) {
    return VOCABULARY[(int) Math.pow(VOCABULARY.length, random.nextDouble())];
  }

  static String text(long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    StringBuilder text = new StringBuilder();
    for (int i = 0; i < WORDS_PER_DOCUMENT; i++) {
      text.append(word(random)).append(' ');
    }
    return text.toString();
  }

  /** A batch is what one commit adds, and has that commit's number. */
  static Document document(int batch, int slot, String text) {
    Document document = new Document();
    document.add(new StringField(ID, idTerm(batch, slot).text(), Field.Store.YES));
    document.add(new StringField(BATCH, batchTerm(batch).text(), Field.Store.NO));
    document.add(new TextField(BODY, text, Field.Store.YES));
    return document;
  }

  static Document document(int batch, int slot) {
    return document(batch, slot, text((long) batch << 32 | slot));
  }

  static Term idTerm(int batch, int slot) {
    return new Term(ID, batch + "-" + slot);
  }

  static Term batchTerm(int batch) {
    return new Term(BATCH, Integer.toString(batch));
  }
}
