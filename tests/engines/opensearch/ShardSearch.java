import java.io.IOException;
import java.nio.file.Path;
import java.util.Scanner;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.Term;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.TermQuery;
import org.apache.lucene.store.FSDirectory;

/**
 * Usage: ShardSearch INDEX FIELD
 *
 * <p>Plain Lucene on a shard of OpenSearch. For each word on standard input, it moves to the newest
 * commit and prints how many documents have that word.
 */
final class ShardSearch {
  public static void main(String[] args) throws IOException {
    DirectoryReader reader = DirectoryReader.open(FSDirectory.open(Path.of(args[0])));
    for (Scanner words = new Scanner(System.in); words.hasNext(); ) {
      TermQuery query = new TermQuery(new Term(args[1], words.next()));
      if (DirectoryReader.openIfChanged(reader) instanceof DirectoryReader newer) {
        reader.close();
        reader = newer;
      }
      System.out.println(new IndexSearcher(reader).count(query));
    }
  }
}
