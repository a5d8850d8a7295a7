"""Judges a history. It knows nothing of how ixfs works, and asks no node anything."""

from collections.abc import Iterator, Sequence

from .history import UNKNOWN, Commit, Failure, History, Sighting

DEAD_MOUNT = "the mount was dead"
FORK = "the open straddled a fork"


def violations(history: History) -> list[str]:
    """What is wrong with a history, whether or not it is over."""
    rules = (_lost_commits, _second_primaries, _broken_reads, _stale_sightings, _unannounced_forks)
    return [violation for rule in rules for violation in rule(history)]


def differences(history: History, nodes: Sequence[str]) -> list[str]:
    """What is wrong with the documents that the nodes hold at the end."""
    found = []
    for node in nodes:
        held = sorted(history.holdings.get(node, []))
        if lost := {commit.id for commit in history.acknowledged} - set(held):
            found.append(f"lost: {node} ends without the acknowledged {sorted(lost)}")
        if held != sorted(history.holdings.get(nodes[0], [])):
            found.append(f"different: {node} does not end with the documents of {nodes[0]}")
    return found


def excuse(history: History, failure: Failure) -> str | None:
    """A read may fail for two reasons, and a fork is no reason for a reader that was already open."""
    for outage in history.outages[failure.node]:
        if outage.since_ns <= failure.until_ns and failure.since_ns <= outage.until_ns:
            return DEAD_MOUNT
    incarnations = {failure.before, failure.after} - {UNKNOWN}
    return FORK if failure.step == "open" and len(incarnations) == 2 else None


def _lost_commits(history: History) -> Iterator[str]:
    """The newest acknowledged commit must descend from every other."""
    kept = set()
    ancestor = newest = max(history.acknowledged, key=lambda commit: commit.begun_ns, default=None)
    while ancestor:
        kept.add(ancestor.id)
        ancestor = ancestor.parent
    for commit in history.acknowledged:
        if commit.id not in kept:
            yield f"lost: {commit} was acknowledged, and {newest} does not descend from it"


def _second_primaries(history: History) -> Iterator[str]:
    """An epoch has one primary, and is over once a later one has had a commit acknowledged.

    A call that began before then may still return, since its answer can be delayed for any time.
    """
    firsts: dict[int, Commit] = {}
    for commit in history.acknowledged:
        first = firsts.setdefault(commit.epoch, commit)
        if first.node != commit.node:
            yield f"two primaries: {first} and {commit} were both acknowledged"
        for later in firsts.values():
            if later.epoch > commit.epoch and later.acknowledged_ns < commit.begun_ns:
                yield f"two primaries: {commit} was begun and acknowledged after {later}"
                break


def _broken_reads(history: History) -> Iterator[str]:
    for failure in history.failures:
        if not excuse(history, failure):
            yield f"broken {failure.step}: on {failure.node} at {failure.until_ns}: {failure.error}"


def _stale_sightings(history: History) -> Iterator[str]:
    """Of the commits of earlier epochs, a node shows only those that its own epoch carried on from."""
    firsts: dict[int, Commit] = {}
    for commit in history.commits.values():
        firsts.setdefault(commit.epoch, commit)
    for node, epoch, name in sorted({(each.node, each.epoch, each.commit) for each in history.sightings}):
        shown, first = history.commits[name], firsts.get(epoch)
        if first and shown.epoch < epoch and not first.includes(shown):
            yield f"stale: {node} showed {shown} in epoch {epoch}, which had left it behind"


def _unannounced_forks(history: History) -> Iterator[str]:
    """What a node has shown stays in all that it shows later, unless the incarnation changes."""
    latest: dict[str, Sighting] = {}
    for sighting in history.sightings:
        earlier = latest.get(sighting.node, sighting)
        latest[sighting.node] = sighting
        old, new = history.commits[earlier.commit], history.commits[sighting.commit]
        if earlier.before == sighting.after and not new.includes(old):
            yield f"went back: {sighting.node} showed {old} and then {new}, in one incarnation"
