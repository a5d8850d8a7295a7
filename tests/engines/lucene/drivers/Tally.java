import java.io.IOException;
import java.util.Map;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.search.TermQuery;
import org.apache.lucene.store.Directory;

/** What a commit should hold. It travels in the commit's user data, so any reader can check it. */
record Tally(int commit, int documents, int added) {
  static final Tally EMPTY = new Tally(0, 0, 0);

  static Tally of(DirectoryReader reader) throws IOException {
    Map<String, String> data = reader.getIndexCommit().getUserData();
    return new Tally(
        Integer.parseInt(data.get("commit")),
        Integer.parseInt(data.get("documents")),
        Integer.parseInt(data.get("added")));
  }

  static Tally lastIn(Directory directory) throws IOException {
    if (!DirectoryReader.indexExists(directory)) {
      return EMPTY;
    }
    try (DirectoryReader reader = DirectoryReader.open(directory)) {
      return of(reader);
    }
  }

  /** Returns the reader's tally, having checked it against what the reader really finds. */
  static Tally verified(DirectoryReader reader) throws IOException {
    Tally tally = of(reader);
    TermQuery newest = new TermQuery(Corpus.batchTerm(tally.commit));
    int readable = 0;
    for (ScoreDoc hit : new IndexSearcher(reader).search(newest, tally.added + 1).scoreDocs) {
      if (Adapter.storedFields(reader, hit.doc).get(Corpus.BODY) != null) {
        readable++;
      }
    }
    Tally found = new Tally(tally.commit, reader.numDocs(), readable);
    if (!found.equals(tally)) {
      throw new IllegalStateException("expected " + tally + " but found " + found);
    }
    return tally;
  }

  int nextBatch() {
    return commit + 1;
  }

  /** Commits the changes made since this tally, and returns the new one. */
  Tally commit(IndexWriter writer, int additions, int deletions) throws IOException {
    Tally next = new Tally(nextBatch(), documents + additions - deletions, additions);
    Adapter.setCommitData(
        writer,
        Map.of(
            "commit", Integer.toString(next.commit),
            "documents", Integer.toString(next.documents),
            "added", Integer.toString(next.added)));
    writer.commit();
    return next;
  }

  /** The form in which drivers print a tally. */
  String line() {
    return commit + " " + documents;
  }
}
