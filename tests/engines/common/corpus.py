"""What each commit holds. It follows from the commit's number, so any reader can check it."""

import functools
import random

Documents = dict[int, str]

BATCH = 4
LIFETIME_COMMITS = 6
WORDS_PER_DOCUMENT = 12
VOCABULARY = [f"word{number}" for number in range(100)]


@functools.cache
def text(key: int) -> str:
    return " ".join(random.Random(key).choices(VOCABULARY, k=WORDS_PER_DOCUMENT))


def added_by(commit: int) -> range:
    return range((commit - 1) * BATCH + 1, commit * BATCH + 1)


def deleted_by(commit: int) -> range:
    """Spares one document of an old batch, so that the index grows and old segments keep deletions."""
    return added_by(commit - LIFETIME_COMMITS)[1:] if commit > LIFETIME_COMMITS else range(0)


def commit_of(highest_key: int) -> int:
    return highest_key // BATCH


def documents_at(commit: int) -> Documents:
    commits = range(1, commit + 1)
    deleted = {key for each in commits for key in deleted_by(each)}
    return {key: text(key) for each in commits for key in added_by(each) if key not in deleted}
