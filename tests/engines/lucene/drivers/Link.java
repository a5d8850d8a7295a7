import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.StringField;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.Term;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.search.TermQuery;

/**
 * A commit in a history that may fork. It adds one document, which has its id, so an index holds a
 * document for each commit that led to it.
 */
record Link(String id, int depth) {
  static final Link ORIGIN = new Link("origin", 0);

  private static final String ID = "id";
  private static final String DEPTH = "depth";

  /** Returns the reader's commit, having checked it against what the reader really finds. */
  static Link verified(DirectoryReader reader) throws IOException {
    Map<String, String> data = reader.getIndexCommit().getUserData();
    Link link = new Link(data.get(ID), Integer.parseInt(data.get(DEPTH)));
    ScoreDoc[] hits = new IndexSearcher(reader).search(new TermQuery(new Term(ID, link.id)), 2).scoreDocs;
    if (reader.numDocs() != link.depth
        || hits.length != 1
        || !link.text().equals(Adapter.storedFields(reader, hits[0].doc).get(Corpus.BODY))) {
      throw new IllegalStateException(link + " is not what its " + reader.numDocs() + " documents say");
    }
    return link;
  }

  static List<String> idsIn(DirectoryReader reader) throws IOException {
    List<String> ids = new ArrayList<>();
    for (int document = 0; document < reader.maxDoc(); document++) {
      ids.add(Adapter.storedFields(reader, document).get(ID));
    }
    return ids;
  }

  Link next() {
    return new Link((depth + 1) + "-" + Long.toHexString(ThreadLocalRandom.current().nextLong()), depth + 1);
  }

  void addTo(IndexWriter writer) throws IOException {
    Document document = new Document();
    document.add(new StringField(ID, id, Field.Store.YES));
    document.add(new TextField(Corpus.BODY, text(), Field.Store.YES));
    writer.addDocument(document);
    Adapter.setCommitData(writer, Map.of(ID, id, DEPTH, Integer.toString(depth)));
  }

  private String text() {
    return Corpus.text(id.hashCode());
  }
}
