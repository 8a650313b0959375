"""Seeded random SQL expressions of a chosen type, over given columns."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from random import Random
from typing import TypeVar

import sql_terms as terms
from random_tables import SYLLABLES, days, timestamps
from sql_functions import CALLS, ROUNDED_CALLS, Call
from sql_terms import EXACT, KINDS, NUMBERS, Binding, Sql, Term, fill, join, literal, require

T = TypeVar("T")
COMPARISONS = ["=", "=", "<>", "!=", "<", "<=", ">", ">="]
REGEXPS = ["a", "^ka", "t$", "(a|B|z).", "[éß]", "^..t$", "店", "^[^a-z]+t", "(?i)b", r"\d", ""]
SPREADS = ["variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop"]
QUANTILES = ["median", "quantile 0", "quantile 0.25", "quantile_cont 0.9", "quantile 1"]


def until_fit(draw: Callable[[], T]) -> T:
    for _ in range(100):
        with suppress(terms.Unfit):
            return draw()
    raise terms.Unfit


class Terms:
    """`leaves` are the columns or, above a GROUP BY, its keys and aggregates."""

    def __init__(self, rng: Random, leaves: Sequence[Term]) -> None:
        self.rng, self.leaves = rng, leaves
        self.n_leaves_drawn = 0

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def some(self, draw: Callable[[], T], least: int, most: int) -> list[T]:
        return [until_fit(draw) for _ in range(self.rng.randint(least, most))]

    def kind(self) -> str:
        return self.rng.choice(self.leaves).kind if self.chance(0.6) else self.rng.choice(KINDS)

    def draw(self, kind: str, depth: int) -> Term:
        """A `kind` of "number" is any of the three. A decimal may turn out to be an integer."""

        def attempt() -> Term:
            wanted = self.rng.choice(NUMBERS) if kind == "number" else kind
            if depth == 0 or self.chance(0.1):
                return self.leaf(wanted)
            if wanted == "boolean" and self.chance(0.85):
                return self.condition(depth)
            forms = [self.choice, self.cast, self.call, self.call]
            forms += [self.arithmetic] * 4 * (wanted in NUMBERS)
            return self.rng.choice(forms)(wanted, depth - 1)

        return until_fit(attempt)

    def varying(self, kind: str | None = None, most_depth: int = 4) -> Term:
        """One that names a leaf."""

        def attempt() -> Term:
            before = self.n_leaves_drawn
            depth = min(self.rng.choice([0, 0, 1, 1, 2, 3, 4]), most_depth)
            value = self.draw(kind or self.kind(), depth)
            require(self.n_leaves_drawn > before and any(x.ours in value.ours for x in self.leaves))
            return value

        return until_fit(attempt)

    def leaf(self, kind: str) -> Term:
        leaves = [leaf for leaf in self.leaves if leaf.kind == kind]
        if not leaves or self.chance(0.15):
            return self.constant(kind)
        self.n_leaves_drawn += 1
        return self.rng.choice(leaves)

    def constant(self, kind: str) -> Term:
        rng = self.rng
        spell: dict[str, Callable[[], str]] = {
            "integer": lambda: str(rng.choice([0, 1, 2, 3, 7, 10, 100, -1, -4, 65536])),
            "decimal": lambda: rng.choice(["0.5", "1.25", "-2.50", "0.0", "0.001", "99.99"]),
            "double": lambda: rng.choice(["0", "0.1", "2.5", "-1.5", "1e3", "1e-3"]),
            "text": lambda: "".join(rng.choices(SYLLABLES, k=rng.randint(0, 2))),
            "boolean": lambda: rng.choice(["true", "false"]),
            "date": lambda: days([rng.choice([0, 2, 7, 68, 69, -603, 99])])[0],
            "timestamp": lambda: timestamps(rng, 1, 5)[0],
        }
        return literal(kind, spell[kind]())

    def near(self, value: Term) -> Term:
        """A literal at or around what `value` holds, perhaps of another type."""
        if not value.samples:
            return self.constant(self.rng.choice(NUMBERS) if value.kind in NUMBERS else value.kind)
        rng = self.rng
        text = rng.choice(value.samples[: rng.choice([3, len(value.samples)])])
        if value.kind in EXACT and self.chance(0.05):
            return value.spelled(literal("text", text))
        if value.kind in EXACT:
            unit = f"1e-{value.scale}"
            steps = ["0", "0", "0", unit, f"-{unit}", "0.000", f"4e-{value.scale + 1}", "-0.5"]
            text = terms.nudged(text, rng.choice(steps))
            text = text.partition(".")[0] if self.chance(0.15) else text
            return literal("double" if self.chance(0.1) else "decimal", text)
        if value.kind == "double" and self.chance(0.2):
            return literal("decimal", f"{float(text):.{rng.randint(0, 3)}f}")
        if value.kind == "text" and self.chance(0.2):
            text = rng.choice([text[:-1], text[:1], text + "a", text.swapcase()]).strip()
        if value.kind in ("date", "timestamp"):
            return self.time_near(value.kind, text)
        return literal(value.kind, text)

    def time_near(self, kind: str, text: str) -> Term:
        step = self.rng.choice([0, 0, 0, 1, -1])
        if kind == "date":
            text = str(date.fromisoformat(text) + timedelta(step))
        else:
            text = (datetime.fromisoformat(text) + timedelta(microseconds=step)).isoformat()
        if self.chance(0.15):
            other, text = "date", text[:10]
        elif self.chance(0.15):
            other, text = "timestamp", f"{text[:10]} {self.rng.choice(['00', '12', '23'])}:00:00"
        else:
            other = kind
        is_quoted = self.chance(0.5) and (kind, other) != ("date", "timestamp")
        return replace(literal("text", text), kind=kind) if is_quoted else literal(other, text)

    def comparand(self, value: Term, depth: int) -> Term:
        if depth == 0 or self.chance(0.6):
            return self.near(value)
        return self.draw("number" if value.kind in NUMBERS else value.kind, depth)

    def condition(self, depth: int) -> Term:
        return self.logic(lambda levels: self.comparison(levels - 1), depth)

    def simple_condition(self, depth: int) -> Term:
        """Of bare leaves and literals, as an index can answer."""
        return self.logic(lambda _: self.comparison(0), depth)

    def logic(self, draw: Callable[[int], Term], depth: int) -> Term:
        if depth <= 1 or self.chance(0.4):
            return until_fit(lambda: draw(depth))
        if self.chance(0.25):
            return terms.negate(self.logic(draw, depth - 1))
        operands = self.some(lambda: self.logic(draw, depth - 1), 2, 3)
        return terms.connect(self.rng.choice(["AND", "OR", "OR"]), operands)

    def comparison(self, depth: int) -> Term:
        self.n_leaves_drawn += depth == 0
        value = self.draw(self.kind(), depth) if depth else self.rng.choice(self.leaves)
        no = "NOT " * self.chance(0.3)
        if value.kind == "text" and self.chance(0.4):
            return self.match(value, no)
        if value.kind == "boolean" and self.chance(0.5):
            truth = self.rng.choice(["TRUE", "FALSE", None])
            return terms.predicate(f"{{}} IS {no}{truth}", value) if truth else value
        form = self.rng.choice(["{op}"] * 6 + ["IN", "IN", "BETWEEN", "NULL", "DISTINCT"])
        if form == "NULL":
            return terms.predicate(f"{{}} IS {no}NULL", value)
        n_others = {"IN": self.rng.choice([1, 2, 3, 12]), "BETWEEN": 2}.get(form, 1)
        others = [self.comparand(value, depth) for _ in range(n_others)]
        terms.unified([value, *others])
        if form == "IN":
            listed = ["{}"] * n_others + ["NULL"] * self.chance(0.2)
            return terms.predicate(f"{{}} {no}IN ({', '.join(listed)})", value, *others)
        op = {"BETWEEN": f"{no}BETWEEN {{}} AND", "DISTINCT": f"IS {no}DISTINCT FROM"}.get(form)
        if op is None and self.chance(0.2):
            value, others = others[0], [value]
        return terms.predicate(f"{{}} {op or self.rng.choice(COMPARISONS)} {{}}", value, *others)

    def match(self, value: Term, no: str) -> Term:
        if self.chance(0.3):
            pattern = literal("text", self.rng.choice(REGEXPS))
            respelled = f"({no}regexp_matches({{}}, {{}}))"  # DuckDB has no such operator
            return terms.predicate(f"{{}} {no}REGEXP {{}}", value, pattern, theirs=respelled)
        text = self.rng.choice(value.samples or SYLLABLES)
        pattern_text = self.rng.choice(
            [text, f"{text[:2]}%", f"%{text[-2:]}", f"%{text[1:2]}%", f"_{text[1:]}", "___%", "%"]
        )
        op = self.rng.choice(["LIKE {}", "LIKE {}", "ILIKE {}", "LIKE {} ESCAPE '!'"])
        return terms.predicate(f"{{}} {no}{op}", value, literal("text", pattern_text))

    def arithmetic(self, kind: str, depth: int) -> Term:
        left = self.draw(kind, depth)
        if self.chance(0.1):
            negated = left.spelled(fill("-{}", left.above(Binding.SIGN)), Binding.SIGN)
            return replace(negated, samples=())
        right = self.draw(self.rng.choice(NUMBERS[: NUMBERS.index(kind) + 1]), depth)
        ops = {"integer": ["//", "%"], "decimal": ["%"], "double": ["/", "/"]}[kind]
        operands = self.rng.sample([left, right], 2)
        return terms.arithmetic(operands[0], self.rng.choice(["+", "-", "*", *ops]), operands[1])

    def choice(self, kind: str, depth: int) -> Term:
        """A CASE, or a function that picks one of its arguments."""
        narrower = NUMBERS[: NUMBERS.index(kind) + 1] if kind in NUMBERS else [kind]
        values = [self.draw(kind, depth)]
        values += self.some(lambda: self.draw(self.rng.choice(narrower), depth), 1, 2)
        form = self.rng.choice(
            ["WHEN", "WHEN", "OF", "if", "coalesce", "greatest", "least", "nullif"]
        )
        if form == "nullif":
            require((values[0].kind, values[0].scale) == (values[1].kind, values[1].scale))
            return values[0].spelled(fill("nullif({}, {})", *values[:2]))
        if form == "if":
            test = self.draw("boolean", depth)
            return terms.one_of(fill("if({}, {}, {})", test, *values[:2]), values[:2])
        if form.islower():
            return terms.one_of(fill(f"{form}({{}})", join(", ", values)), values)
        subject = self.draw(self.kind(), depth) if form == "OF" else None
        ending = fill(" ELSE {} END", values[-1]) if self.chance(0.7) else terms.same(" END")
        results = values[:-1] if "ELSE" in ending.ours else values
        tests = [self.near(subject) if subject else self.draw("boolean", depth) for _ in results]
        if subject:
            terms.unified([subject, *tests])
        arms = [fill(" WHEN {} THEN {}", *arm) for arm in zip(tests, results, strict=True)]
        start = fill("CASE {}", subject) if subject else terms.same("CASE")
        return terms.one_of(join("", [start, *arms, ending]), values)

    def cast(self, kind: str, depth: int) -> Term:
        sources = {
            "integer": [*NUMBERS, "boolean", "text"],
            "decimal": [*EXACT, "text"],
            "double": [*EXACT, "text"],
            "text": [*EXACT, "boolean", "date"],
            "boolean": ["integer"],
            "date": ["timestamp", "text"],
            "timestamp": ["date"],
        }
        source = self.rng.choice(sources[kind])
        value = self.draw(source, depth) if source != "text" else self.spelling(kind, depth)
        scale = self.rng.randint(1, 6) * (kind == "decimal")
        result = terms.term(value, kind, scale, (value.bound + 1) * (kind in NUMBERS))
        terms.unified([replace(value, kind="integer"), result] if kind == "double" else [result])
        theirs = terms.their_type(kind, scale, result.bound).upper()
        ours = "TIMESTAMP" if kind == "timestamp" else theirs
        if source == "text" or self.chance(0.7):
            template = "TRY_" * (source == "text") + "CAST({} AS %s)"
        else:
            template, value = "{}::%s", value.above(Binding.SIGN)
        return result.spelled(fill(template % ours, value, theirs=template % theirs))

    def spelling(self, kind: str, depth: int) -> Term:
        """Text that sometimes spells a `kind`, with the bound of what it spells."""
        value = self.draw({"double": "decimal"}.get(kind, kind), depth)
        sql = fill(
            "CASE WHEN {} THEN 'none' ELSE CAST({} AS VARCHAR) END", self.draw("boolean", 0), value
        )
        return replace(value.spelled(sql), kind="text", samples=())

    def argument(self, wanted: str | Sequence[str], depth: int) -> Term:
        if isinstance(wanted, str):
            return self.draw(wanted, depth)
        text = self.rng.choice(wanted)
        return literal("integer" if text.lstrip("-").isdigit() else "text", text)

    def apply(self, call: Call, depth: int) -> Term:
        return call.make([self.argument(wanted, depth) for wanted in call.arguments])

    def call(self, kind: str, depth: int) -> Term:
        return self.apply(self.rng.choice(CALLS[kind]), depth)

    def shown(self) -> Term:
        """An item of a SELECT, which alone may be rounded."""
        if self.chance(0.07):
            return terms.quotient(self.draw("number", 2), self.draw("number", 2))
        if self.chance(0.05):
            return until_fit(lambda: self.apply(self.rng.choice(ROUNDED_CALLS), 2))
        return self.varying()

    def aggregate(self, n_values: int, filters: "Terms | None" = None) -> Term:
        only = (filters or self).where() if self.chance(0.25) else None
        if self.chance(0.15):
            count: Sql = terms.same("count(*)")
            return terms.exact(
                fill("{} FILTER (WHERE {})", count, only) if only else count, 0, n_values
            )
        kind, functions = self.rng.choice(
            [
                (None, ["count", "min", "max", "count_distinct"]),
                (None, ["count", "min", "max"]),
                ("number", ["sum"]),
                ("number", ["sum", "avg"]),
                ("number", self.rng.choice([SPREADS, QUANTILES])),
                ("boolean", ["bool_or", "bool_and", "count_if"]),
            ]
        )
        function = self.rng.choice(functions)
        distinct = function != "count_distinct" and self.chance(0.2)
        return terms.aggregate(function, self.varying(kind, 3), n_values, distinct, only)

    def where(self) -> Term:
        forms: list[Callable[[], Term]] = [
            lambda: self.simple_condition(self.rng.randint(1, 3)),
            lambda: self.simple_condition(1),
            lambda: self.condition(self.rng.randint(2, 4)),
        ]
        parts = [self.rng.choice(forms)() for _ in range(self.rng.choice([1, 1, 1, 2]))]
        return terms.connect("AND", parts) if len(parts) > 1 else parts[0]
