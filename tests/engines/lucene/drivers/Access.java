import java.io.IOException;
import java.nio.file.Path;
import org.apache.lucene.store.Directory;

/** How Lucene reads an index's files. */
enum Access {
  MMAP,
  NIO;

  Directory open(Path path) throws IOException {
    return this == MMAP ? Adapter.mmapDirectory(path) : Adapter.nioDirectory(path);
  }
}
