"""The linearizability checker accepts what is legal and catches what is not."""

import itertools
import math
from dataclasses import replace
from random import Random

import pytest

from linearizability import UNTOLD, Action, Operation, find_violation
from write_traffic import Cells, Counters, KeylessRecords, Records, steady_writes

REGISTER_VERBS = ["read", "read", "write", "insert", "update", "delete", "swap"]
COUNTER_VERBS = ["read", "add"]


def op(verb, value, start, end=math.inf, result=UNTOLD, expected=None):
    return Operation(Action(verb, value, expected), start, end, result)


def read(result, start, end):
    return op("read", None, start, end, result)


LEGAL = {
    "a read during a write sees either": [op("write", 5, 0, 9), read(None, 1, 2), read(5, 3, 4)],
    "a write lands long after its client gave up": [
        op("write", 5, 0), op("write", 6, 1, 2), read(6, 3, 4), read(5, 5, 6)
    ],
    "or never": [op("write", 5, 0), read(None, 8, 9)],
    "an unread write explains a skipped insert": [op("write", 5, 0), op("insert", 6, 1, 2, False)],
    "equal times overlap": [op("write", 5, 0, 1), read(None, 1, 2)],
    "increments pass each other": [op("add", 1, 0, 3, 11), op("add", 10, 1, 2, 10)],
}  # fmt: skip
ILLEGAL = {
    "a stale read": [op("write", 5, 0, 1), op("write", 6, 2, 3), read(5, 4, 5)],
    "a read goes back": [op("write", 5, 0, 9), read(5, 1, 2), read(None, 3, 4)],
    "a read from the future": [read(5, 0, 1), op("write", 5, 2)],
    "a deleted key returns": [op("write", 5, 0, 1), op("delete", None, 2, 3), read(5, 4, 5)],
    "two inserts win": [op("insert", 5, 0, 2, True), op("insert", 6, 1, 3, True)],
    "two swaps win": [
        op("write", 4, 0, 1), op("swap", 5, 2, 4, True, 4), op("swap", 6, 3, 5, True, 4)
    ],
    "an unknown write lands twice": [
        op("write", 5, 0), read(5, 1, 2), op("write", 6, 3, 4), read(5, 5, 6)
    ],
    "an increment is lost": [op("add", 1, 0, 2, 1), op("add", 1, 1, 3, 1)],
    "an unknown increment is doubled": [op("add", 1, 0), read(2, 1, 2)],
}  # fmt: skip


@pytest.mark.parametrize("name", [*LEGAL, *ILLEGAL])
def test_known_histories(name):
    assert (find_violation((LEGAL | ILLEGAL)[name]) is None) == (name in LEGAL)


def test_a_failure_points_at_the_result():
    assert "> 4.0000 to 5.0000  read() -> 5" in find_violation(ILLEGAL["a stale read"])


def legal_history(rng, verbs, values, length, span, unknown_share):
    """Operations that took effect at 0, 1, 2 and so on, each within `span` of its start and end."""
    state, history = None, []
    for moment in range(length):
        verb = rng.choice(verbs)
        value = None if verb in ("read", "delete") else next(values)
        expected = rng.choice([state, None, value]) if verb == "swap" else None
        action = Action(verb, value, expected)
        start, end = moment - rng.randint(0, span), moment + rng.randint(0, span)
        if rng.random() < unknown_share:
            history.append(Operation(action, start))
            state = rng.choice([state, action.apply(state)[0]])
        else:
            state, result = action.apply(state)
            history.append(Operation(action, start, end, UNTOLD if rng.random() < 0.1 else result))
    return history


def some_order_works(history, state=None):
    """Tries every order, by the definition."""
    if all(operation.is_unknown for operation in history):
        return True
    for index, first in enumerate(history):
        after, result = first.action.apply(state)
        if (
            (first.result is UNTOLD or first.result == result)
            and not any(other.end < first.start for other in history)
            and some_order_works(history[:index] + history[index + 1 :], after)
        ):
            return True
    return False


@pytest.mark.parametrize("verbs", [REGISTER_VERBS, COUNTER_VERBS, REGISTER_VERBS + COUNTER_VERBS])
def test_it_agrees_with_trying_every_order(seed, verbs):
    rng, verdicts = Random(f"small {seed}"), []
    values = iter(lambda: rng.randint(2, 6), None)
    for _ in range(1500):
        history = legal_history(rng, verbs, values, rng.randint(2, 7), rng.randint(0, 3), 0.3)
        assert find_violation(history) is None, history
        for index in rng.sample(range(len(history)), 2):
            old = history[index]
            if isinstance(old.result, bool):
                history[index] = replace(old, result=not old.result)
            elif old.result is not UNTOLD:
                history[index] = replace(old, result=rng.choice([None, next(values)]))
        verdicts.append(some_order_works(history))
        assert (find_violation(history) is None) == verdicts[-1], history
    assert 300 < sum(verdicts) < 1200


@pytest.mark.parametrize(
    ("verbs", "values"),
    [(REGISTER_VERBS, itertools.count(2)), (COUNTER_VERBS, itertools.repeat(1))],
)
def test_one_stale_read_is_found_in_a_long_history(seed, verbs, values):
    history = legal_history(Random(f"long {seed}"), verbs, values, 1000, 3, 0.01)
    assert find_violation(history) is None
    early = next(o.result for o in history if o.action.verb == "read" and type(o.result) is int)
    assert find_violation([*history, read(early, 900, 901)])


class StaleReads:
    """Reads as from a replica that stopped at its first answer."""

    first = None

    def read(self, keys):
        self.first = self.first or super().read(keys)
        return self.first


class Miscounts:
    """Applies its third write `n_times`, and acknowledges it."""

    n_writes = 0

    def write(self, batch):
        self.n_writes += 1
        for _ in range(self.n_times if self.n_writes == 3 else 1):
            super().write(batch)
        return [UNTOLD] * len(batch)


class LosesAWrite(Miscounts):
    n_times = 0


class DoublesAWrite(Miscounts):
    n_times = 2


def test_a_real_server_is_linearizable(server, idl2, seed):
    with steady_writes([server] * 3, idl2, seed) as traffic:
        traffic.await_answers([server], 20)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        *itertools.product([StaleReads], [Records, Cells]),
        *itertools.product([StaleReads, LosesAWrite, DoublesAWrite], [KeylessRecords, Counters]),
    ],
)
def test_a_fault_planted_in_a_real_run_is_caught(server, idl2, seed, fault, kind):
    class Faulty(fault, kind):
        pass

    failure = pytest.raises(AssertionError, match="is not linearizable")
    with failure, steady_writes([server] * 2, idl2, seed, [Faulty]) as traffic:
        traffic.await_answers([server], 15)
