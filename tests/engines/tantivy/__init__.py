"""Not the real Tantivy: the file operations of its 0.26 source, around made-up contents."""
