"""Stock Xapian, with its glass tables."""
