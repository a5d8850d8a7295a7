"""Stock Whoosh."""
