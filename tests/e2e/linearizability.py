"""Decides whether what concurrent clients saw of one key could have happened one step at a time.

It could if each operation can be given a moment between its start and its end so that, in the
order of those moments, a plain variable gives every result. Keys are independent: a history is
linearizable if each key's is (Herlihy and Wing, 1990).

The search follows the history in time, and keeps every state that the key may be in. An operation
is placed only when its end, or another's, forces the choice (Lowe, "Testing for linearizability",
2017). So the cost grows with the number of operations that overlap, and barely with their total.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import Literal, NamedTuple

Value = int | None  # None: the key is absent
Verb = Literal["read", "write", "insert", "update", "delete", "swap", "add"]


class Untold(Enum):
    UNTOLD = "untold"


UNTOLD = Untold.UNTOLD  # a result that the client did not learn, and that may be anything
Result = Value | bool | Untold


class Action(NamedTuple):
    verb: Verb
    value: Value = None
    expected: Value = None  # of a swap

    def apply(self, state: Value) -> tuple[Value, Result]:
        """The state afterwards, and the result."""
        exists = state is not None
        match self.verb:
            case "read":
                return state, state
            case "write" | "delete":
                return self.value, exists
            case "insert":
                return (state, False) if exists else (self.value, True)
            case "update":
                return (self.value, True) if exists else (state, False)
            case "swap":
                return (self.value, True) if state == self.expected else (state, False)
            case "add":
                total = (state or 0) + (self.value or 0)
                return total, total


@dataclass(frozen=True)
class Operation:
    """One with no `end` has an unknown outcome: it takes effect once, however late, or never."""

    action: Action
    start: float
    end: float = math.inf
    result: Result = UNTOLD
    note: str = ""  # for the reader of a failure

    @property
    def is_unknown(self) -> bool:
        return self.end == math.inf

    def __str__(self) -> str:
        verb, value, expected = self.action
        text = f"{verb}({f'{expected} to ' if verb == 'swap' else ''}{value or ''})"
        result = "?" if self.result is UNTOLD else self.result
        return f"{self.start:.4f} to {self.end:.4f}  {text} -> {result}  {self.note}"


class World(NamedTuple):
    """One way in which the history so far may have gone."""

    state: Value
    placed: frozenset[int]  # the operations that have not ended, but have taken effect
    spent: frozenset[int]  # the unknown ones that have


class Worlds:
    """A set without the worlds that only differ from another by having spent more."""

    def __init__(self) -> None:
        self._spent: dict[tuple[Value, frozenset[int]], list[frozenset[int]]] = defaultdict(list)

    def add(self, world: World) -> bool:
        """Returns whether it was worth keeping."""
        rivals = self._spent[world.state, world.placed]
        if any(spent <= world.spent for spent in rivals):
            return False
        rivals[:] = [*(spent for spent in rivals if not world.spent <= spent), world.spent]
        return True

    def __iter__(self) -> Iterator[World]:
        return (World(*key, spent) for key, rivals in self._spent.items() for spent in rivals)


class Search:
    def __init__(self, history: list[Operation], initial: Value) -> None:
        self.history = history
        self.worlds = [World(initial, frozenset(), frozenset())]
        self._running: set[int] = set()
        self._unknown: dict[Action, list[int]] = defaultdict(list)

    def start(self, index: int) -> None:
        operation = self.history[index]
        if operation.is_unknown:
            self._unknown[operation.action].append(index)
        else:
            self._running.add(index)

    def end(self, index: int) -> bool:
        """Keeps the worlds in which it has taken effect. Fails, and changes none, if none is."""
        survivors, seen, queue = Worlds(), Worlds(), deque(self.worlds)
        while queue:
            world = queue.popleft()
            if index in world.placed:
                survivors.add(world._replace(placed=world.placed - {index}))
            elif seen.add(world):
                queue.extend(self._successors(world))
        self._running.remove(index)
        self.worlds = (alive := list(survivors)) or self.worlds
        return bool(alive)

    def _successors(self, world: World) -> Iterator[World]:
        for index in self._running - world.placed:
            operation = self.history[index]
            state, result = operation.action.apply(world.state)
            if operation.result in (UNTOLD, result):
                yield World(state, world.placed | {index}, world.spent)
        for action, twins in self._unknown.items():  # any twin would do, so take the first
            for index in [index for index in twins if index not in world.spent][:1]:
                yield World(action.apply(world.state)[0], world.placed, world.spent | {index})


def merge_unseen_values(history: list[Operation]) -> list[Operation]:
    """Makes twins of the unknown operations whose values nobody read or expected."""
    if any(operation.action.verb == "add" for operation in history):
        return history
    seen = {None} | {o.result for o in history} | {o.action.expected for o in history}
    unseen = [o for o in history if o.is_unknown and o.action.value not in seen]
    merged = {o: replace(o, action=o.action._replace(value=unseen[0].action.value)) for o in unseen}
    return [merged.get(operation, operation) for operation in history]


def find_violation(operations: Iterable[Operation], initial: Value = None) -> str | None:
    """Describes the first operation that no order explains, or returns None."""
    history = sorted(operations, key=lambda operation: operation.start)
    search = Search(merge_unseen_values(history), initial)
    starts = [(o.start, False, index) for index, o in enumerate(history)]
    ends = [(o.end, True, index) for index, o in enumerate(history) if not o.is_unknown]
    for _, is_end, index in sorted(starts + ends):
        if not is_end:
            search.start(index)
        elif not search.end(index):
            return describe(history, history[index], {world.state for world in search.worlds})
    return None


def describe(history: list[Operation], culprit: Operation, states: set[Value]) -> str:
    begun = [operation for operation in history if operation.start <= culprit.end]
    recent = [operation for operation in begun if operation.end < culprit.start][-8:]
    shown = [o for o in begun if o in recent or o.end >= culprit.start]
    lines = [f"{'>' if operation is culprit else ' '} {operation}" for operation in shown]
    return "\n".join([f"no order explains the marked result; the key held one of {states}", *lines])
