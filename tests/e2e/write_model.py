"""What a table should hold through writes, loads, rollbacks and alters, and what it held before."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

WIDTHS = ["integer", "decimal(2)", "decimal(4)", "double"]
KEPT_VERSIONS = 8

Identity = tuple[Any, Any]  # a partition and a key
Record = dict[int, Any]  # by column id; never changed in place
Records = dict[Identity, Record]


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    multi: bool = False


Columns = dict[int, Column]  # by id, in order; never changed in place


@dataclass(frozen=True)
class Change:
    """What an edit came to: an upsert, an update or a delete."""

    verb: str
    identity: Identity
    cells: Record


@dataclass
class State:
    version: int
    columns: Columns
    records: Records


@dataclass
class Version:
    published: State
    undo_to: int
    last: State  # just before it was superseded,
    n_changes: int = 0  # and how many had been made by then


def apply(records: Records, change: Change) -> None:
    if change.verb == "delete":
        records.pop(change.identity, None)
    elif change.verb == "upsert":
        records[change.identity] = change.cells
    elif change.identity in records:
        records[change.identity] = records[change.identity] | change.cells


@dataclass
class Table:
    states: list[State] = field(default_factory=list)  # all there have been, the current one last
    versions: dict[int, Version] = field(default_factory=dict)
    changes: list[Change | None] = field(default_factory=list)  # None once purged

    @property
    def now(self) -> State:
        return self.states[-1]

    def kept(self) -> list[int]:
        return list(self.versions)[-KEPT_VERSIONS:]

    def publish(self, columns: Columns, records: Records, undo_to: int | None = None) -> None:
        number = len(self.versions)
        if number:
            self.versions[number].last = self.now
            self.versions[number].n_changes = len(self.changes)
        self.states.append(State(number + 1, columns, records))
        undo_to = number if undo_to is None else undo_to
        self.versions[number + 1] = Version(self.now, undo_to, self.now)

    def forget_past(self) -> None:
        """For a long run that never purges: frees all that no rollback can restore."""
        oldest = self.versions[self.kept()[0]]
        self.versions |= dict.fromkeys(list(self.versions)[:-KEPT_VERSIONS], oldest)
        del self.states[:-1]
        n_old = oldest.n_changes
        self.changes[:n_old] = [None] * n_old

    def write(self, edits: Iterable[Change]) -> list[str]:
        """Returns what became of each edit, as a reply counts it."""
        records, outcomes = dict(self.now.records), []
        for edit in edits:
            exists = edit.identity in records
            outcome = {
                "insert": "skipped" if exists else "inserted",
                "upsert": "replaced" if exists else "inserted",
                "update": "updated" if exists else "skipped",
                "delete": "deleted" if exists else "skipped",
            }[edit.verb]
            outcomes.append(outcome)
            if outcome != "skipped" or edit.verb == "delete":
                change = replace(edit, verb="upsert") if edit.verb == "insert" else edit
                apply(records, change)
                self.changes.append(change)
        self.states.append(State(self.now.version, self.now.columns, records))
        return outcomes

    def delete_where(self, matches: Callable[[Record], bool]) -> int:
        doomed = [identity for identity, record in self.now.records.items() if matches(record)]
        return len(self.write(Change("delete", identity, {}) for identity in doomed))

    def traces(self, matches: Callable[[Record], bool]) -> set[Identity]:
        kept = [state for state in self.states if state.version >= self.kept()[0]]
        return {i for state in kept for i, record in state.records.items() if matches(record)}

    def purge(self, matches: Callable[[Record], bool]) -> tuple[int, set[Identity]]:
        """Returns how many records it deletes, and those that stay, as they match no longer."""
        traces = self.traces(matches)
        spared = {i for i, r in self.now.records.items() if i in traces and not matches(r)}
        erased = traces - spared
        self.changes = [None if c is None or c.identity in erased else c for c in self.changes]
        n_deleted = self.delete_where(matches)
        for state in self.states[:-1]:
            state.records = {i: r for i, r in state.records.items() if i not in erased}
        return n_deleted, spared

    def _overlay(self, base: Records, is_taken: Callable[[Identity], bool], since: int) -> Records:
        """The current records, but where `is_taken` those of `base`, with the later changes."""
        records = {i: r for i, r in self.now.records.items() if not is_taken(i)}
        records |= {i: r for i, r in base.items() if is_taken(i)}
        for change in self.changes[since:]:
            if change is not None and is_taken(change.identity):
                apply(records, change)
        return records

    def load(self, loaded: Records, appends: bool, since: int) -> None:
        """`since` is the number of changes that had been made when it began."""
        partitions = {partition for partition, _ in loaded}
        records = self._overlay(
            loaded, lambda i: i in loaded if appends else i[0] in partitions, since
        )
        self.publish(self.now.columns, records)

    def without(self, partition: Any) -> Records:
        return {i: r for i, r in self.now.records.items() if i[0] != partition}

    def restored(self, number: int, partition: Any = None) -> Records:
        version = self.versions[number]
        last = version.last
        base = {i: {c: r[c] for c in last.columns if c in r} for i, r in last.records.items()}
        return self._overlay(base, lambda i: partition in (None, i[0]), version.n_changes)

    def restored_columns(self, number: int, is_live: bool) -> Columns:
        """Once it has taken writes, a table keeps the columns and the room that it has gained."""
        columns = dict(self.versions[number].last.columns)
        if not is_live:
            return columns
        for id_, column in columns.items():
            since = [state for state in self.states if state.version >= number]
            witnesses = [self.now] if id_ in self.now.columns else since
            types = [column.type, *(s.columns[id_].type for s in witnesses if id_ in s.columns)]
            if column.type in WIDTHS:
                columns[id_] = replace(column, type=max(types, key=WIDTHS.index))
        newest = max(max(state.columns) for state in self.states if state.version <= number)
        names = {column.name for column in columns.values()}
        return columns | {
            i: c for i, c in self.now.columns.items() if i > newest and c.name not in names
        }
