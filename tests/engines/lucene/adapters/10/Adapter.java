import java.io.IOException;
import org.apache.lucene.document.Document;
import org.apache.lucene.index.IndexReader;

/** The calls whose spelling depends on the version, for Lucene 10. */
final class Adapter extends ModernAdapter {
  static Document storedFields(IndexReader reader, int document) throws IOException {
    return reader.storedFields().document(document);
  }
}
