"""Stock SQLite, with an FTS5 table."""
