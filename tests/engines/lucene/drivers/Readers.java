import java.io.IOException;
import org.apache.lucene.index.DirectoryReader;

final class Readers {
  /** Returns the newest reader, and closes the given one if that is another. */
  static DirectoryReader reopen(DirectoryReader reader) throws IOException {
    DirectoryReader newer = DirectoryReader.openIfChanged(reader);
    if (newer == null) {
      return reader;
    }
    reader.close();
    return newer;
  }
}
