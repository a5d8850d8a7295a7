"""Usage: python3 -m engines.xapian.bulk fill|revise INDEX NUMBER

`fill` makes a database of at least NUMBER bytes, and prints its progress.
`revise` replaces NUMBER scattered documents in one commit.
"""

import os
import random
import sys
from pathlib import Path
from typing import Any

import xapian  # type: ignore[import]

DOCUMENT_BYTES = 6000
DOCUMENTS_PER_ROUND = 500
TERMS_PER_DOCUMENT = 5
DISTINCT_TERMS = 20_000


def random_document() -> Any:
    document = xapian.Document()
    # Noise, because Xapian compresses a document's data.
    document.set_data(os.urandom(DOCUMENT_BYTES))
    for term in random.sample(range(DISTINCT_TERMS), TERMS_PER_DOCUMENT):
        document.add_term(f"term{term}")
    return document


def fill(database: Any, index: Path, size: int) -> None:
    while sum(table.stat().st_size for table in index.glob("*.glass")) < size:
        for _ in range(DOCUMENTS_PER_ROUND):
            database.add_document(random_document())
        print(database.get_doccount(), flush=True)


def revise(database: Any, documents: int) -> None:
    for key in random.sample(range(1, database.get_lastdocid() + 1), documents):
        database.replace_document(key, random_document())


def main(action: str, index: str, number: str) -> None:
    database = xapian.WritableDatabase(index, xapian.DB_CREATE_OR_OPEN)
    if action == "fill":
        fill(database, Path(index), int(number))
    else:
        revise(database, int(number))
    database.commit()
    database.close()


main(*sys.argv[1:])
