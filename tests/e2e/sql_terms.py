"""Typed SQL expressions, each spelled for promsel and for DuckDB.

The two spellings are the same but where a function named `respell_...` says why. An expression
knows how large its values can be, and one that could overflow is never made: it raises Unfit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import IntEnum

from oracle import sql_text

INT64 = 9e18
MAX_SCALE = 18
MAX_DOUBLE = 1e120  # whose square is still finite
EXACT = ("integer", "decimal")
NUMBERS = (*EXACT, "double")
KINDS = (*NUMBERS, "text", "boolean", "date", "timestamp")
MARK = "\0"  # on both sides of a literal that may become a parameter


class Unfit(Exception):
    """What was drawn could overflow, or has no one right answer. Nothing has been run."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


class Binding(IntEnum):
    """How tightly an operator binds. Parentheses are written only where they are needed."""

    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    CONCATENATION = 5
    SUM = 6
    PRODUCT = 7
    SIGN = 8
    ATOM = 9


@dataclass(frozen=True)
class Sql:
    ours: str
    theirs: str


def same(text: str) -> Sql:
    return Sql(text, text)


def fill(template: str, *parts: Sql, theirs: str | None = None) -> Sql:
    return Sql(
        template.format(*(part.ours for part in parts)),
        (theirs or template).format(*(part.theirs for part in parts)),
    )


def join(separator: str, parts: Sequence[Sql]) -> Sql:
    return fill(separator.join(["{}"] * len(parts)), *parts)


@dataclass(frozen=True)
class Term(Sql):
    kind: str
    scale: int = 0
    bound: float = 0  # of a number's magnitude
    binding: Binding = Binding.ATOM
    samples: Sequence[str] = ()  # some of its values, as a file would spell them
    # Set if the engines may round it differently, so that it can only be shown: DuckDB's SQL for
    # the magnitude that its error is relative to.
    size: str | None = None

    @property
    def ordinal_bound(self) -> float:
        return float(self.bound * 10**self.scale) if self.kind in EXACT else 0

    @property
    def is_sortable(self) -> bool:
        """Or groupable, or fit for an aggregate."""
        return self.size is None and self.ordinal_bound < INT64

    def spelled(self, sql: Sql, binding: Binding = Binding.ATOM) -> "Term":
        """A term of the same type."""
        return replace(self, ours=sql.ours, theirs=sql.theirs, binding=binding)

    def above(self, binding: int) -> "Term":
        return self if self.binding > binding else self.spelled(fill("({})", self))


def term(
    sql: Sql, kind: str, scale: int = 0, bound: float = 0, binding: Binding = Binding.ATOM
) -> Term:
    require(scale <= MAX_SCALE and bound < (MAX_DOUBLE if kind == "double" else INT64))
    return Term(sql.ours, sql.theirs, kind, scale, bound, binding)


def exact(sql: Sql, scale: int, bound: float, binding: Binding = Binding.ATOM) -> Term:
    return term(sql, "decimal" if scale else "integer", scale, bound, binding)


def rounded(sql: Sql, size: str | None = None) -> Term:
    return Term(sql.ours, sql.theirs, "double", size=size or f"abs({sql.theirs})")


def their_type(kind: str, scale: int = 0, bound: float = INT64) -> str:
    """promsel's timestamps are instants, which DuckDB calls TIMESTAMPTZ."""
    if kind == "decimal":
        return f"DECIMAL({len(str(math.ceil(bound))) + scale}, {scale})"
    return {"integer": "BIGINT", "text": "VARCHAR", "timestamp": "TIMESTAMPTZ"}.get(kind, kind)


def respell_type(value: Term) -> Term:
    """DuckDB gives a result the type that promsel does, and no more digits than it needs.

    Past 38 digits in a type, whatever the values, it would drop decimals without a word.
    """
    wanted = their_type(value.kind, value.scale, value.bound)
    return replace(value, theirs=f"CAST({value.theirs} AS {wanted})")


def respell_wide(value: Term, scale: int) -> Term:
    """DuckDB computes in the width of the operands, which may be 8 bits, and would overflow."""
    wide = f"DECIMAL(38, {scale})" if value.kind == "decimal" or scale else "BIGINT"
    return replace(value, theirs=f"CAST({value.theirs} AS {wide})")


def respell_divisor(value: Term) -> Term:
    """Dividing by zero is null in promsel, and an infinity or an error in DuckDB."""
    return replace(value, theirs=f"nullif({value.theirs}, 0)")


def literal(kind: str, text: str) -> Term:
    """A number's type is in its spelling, whatever `kind` says, unless that is "double"."""
    if kind in ("date", "timestamp"):
        name = kind.upper()
        return term(Sql(f"{name} '{text}'", f"{their_type(kind).upper()} '{text}'"), kind)
    if kind not in NUMBERS:
        spelling = sql_text(text) if kind == "text" else text.upper()
        return term(Sql(MARK + spelling + MARK, spelling), kind)
    spelling = text + "e0" * (kind == "double" and "e" not in text)
    sql, bound = Sql(MARK + spelling + MARK, spelling), abs(float(text))
    binding = Binding.SIGN if text.startswith("-") else Binding.ATOM
    if kind == "double":
        return term(sql, kind, 0, bound, binding)
    return exact(sql, len(text.partition(".")[2]), bound, binding)


def column(name: str, type_name: str, pool: Sequence[str], qualifier: str = "") -> Term:
    kind = type_name.split("(")[0]
    scale = int(type_name[-2]) if kind == "decimal" else 0
    bound = max(abs(float(value)) for value in pool) if kind in NUMBERS else 0
    spelling = qualifier + (name if name.isidentifier() else f'"{name}"')
    return Term(spelling, spelling, kind, scale, bound, samples=pool)


def nudged(text: str, step: str) -> str:
    return f"{Decimal(text) + Decimal(step):f}"


def unified(values: Sequence[Term]) -> Term:
    """A term without a spelling, of the type that holds all of `values`."""
    kinds, bound = {value.kind for value in values}, max(value.bound for value in values)
    if "double" in kinds:
        # Past 53 bits, DuckDB does not always give the nearest double.
        require(all(value.ordinal_bound < 2**53 for value in values))
        return term(same(""), "double", 0, bound)
    if kinds <= set(EXACT):
        return exact(same(""), max(value.scale for value in values), bound)
    return term(same(""), "timestamp" if "timestamp" in kinds else values[0].kind)


def one_of(sql: Sql, values: Sequence[Term]) -> Term:
    """A CASE or a call whose result is one of `values`."""
    result = replace(unified(values).spelled(sql), samples=values[0].samples)
    is_alike = all((value.kind, value.scale) == (result.kind, result.scale) for value in values)
    return result if is_alike else replace(result, samples=())


def arithmetic(left: Term, op: str, right: Term) -> Term:
    binding = Binding.SUM if op in "+-" else Binding.PRODUCT
    left, right = left.above(binding - 1), right.above(binding)
    common, template = unified([left, right]), f"{{}} {op} {{}}"
    bound = {"*": left.bound * right.bound, "//": left.bound, "%": left.bound}.get(
        op, left.bound + right.bound
    )
    if op in ("/", "//", "%"):
        right = respell_divisor(right)
    if op == "/":
        # Engines differ in whether they round a decimal before dividing, or after.
        require(common.kind != "decimal" and max(left.ordinal_bound, right.ordinal_bound) < 2**53)
        least_divisor = 1e-40 if right.kind == "double" else 10**-right.scale
        return term(fill(template, left, right), "double", 0, left.bound / least_divisor, binding)
    if common.kind == "double":
        return term(fill(template, left, right), "double", 0, bound, binding)
    scale = left.scale + right.scale if op == "*" else common.scale
    if op == "*" and scale:
        left = replace(left, kind="decimal")
    left = respell_wide(left, left.scale if op == "*" else scale)
    result = exact(fill(template, left, right), scale, bound, binding)
    return respell_type(result) if scale else result


def quotient(left: Term, right: Term) -> Term:
    operands = left.above(Binding.SUM), respell_divisor(right.above(Binding.PRODUCT))
    return rounded(fill("{} / {}", *operands))


def predicate(template: str, *operands: Term, theirs: str | None = None) -> Term:
    """A comparison, or another condition that binds as one does."""
    sql = fill(template, *(value.above(Binding.COMPARISON) for value in operands), theirs=theirs)
    return term(sql, "boolean", binding=Binding.COMPARISON)


def connect(word: str, conditions: Sequence[Term]) -> Term:
    binding = Binding[word]
    sql = join(f" {word} ", [condition.above(binding - 1) for condition in conditions])
    return term(sql, "boolean", binding=binding)


def negate(condition: Term) -> Term:
    return term(fill("NOT {}", condition.above(Binding.AND)), "boolean", binding=Binding.NOT)


def aggregate(
    function: str, value: Term, n_values: int, distinct: bool = False, only: Term | None = None
) -> Term:
    """Over at most `n_values`. `function` may be "quantile 0.9"."""
    require(value.is_sortable)
    name, _, fraction = function.partition(" ")
    prefix, only_sql = (
        "DISTINCT " * distinct,
        fill(" FILTER (WHERE {})", only) if only else same(""),
    )

    def theirs(name: str, of: str = "{}") -> str:
        return f"{name}({prefix}{of.format(value.theirs)}){only_sql.theirs}"

    arguments = prefix + value.ours + f", {fraction}" * bool(fraction)
    sql = Sql(f"{name}({arguments}){only_sql.ours}", theirs(name))
    greatest = theirs("max", "abs({})") + "::DOUBLE"
    if name == "count":
        return exact(sql, 0, n_values)
    if name in ("count_if", "count_distinct"):
        return exact(Sql(sql.ours, respell_count(name, value, distinct, only_sql)), 0, n_values)
    if name in ("min", "max", "bool_or", "bool_and"):
        return value.spelled(sql)
    if name == "sum" and value.kind in EXACT:
        total = replace(value.spelled(sql), bound=value.bound * n_values, samples=())
        return respell_type(total) if total.bound < INT64 else total
    if name in ("sum", "avg"):  # doubles of both signs cancel
        if value.kind in EXACT:
            return rounded(sql)
        return rounded(sql, f"{greatest} * {theirs('count') if name == 'sum' else 1}")
    if name in ("median", "quantile", "quantile_cont"):
        require(value.scale <= 9)
        sql = Sql(sql.ours, respell_quantile(value, theirs("list"), fraction or "0.5"))
        return rounded(sql, "0" if value.kind in EXACT else greatest)
    # DuckDB takes a spread in doubles, and so loses digits to what large values have in common.
    spread = theirs("stddev_pop")
    size = f"({spread} + 1e-4 * {greatest})"
    return rounded(sql, f"{size} * ({spread} + 1e-13 * {greatest})" if "var" in name else size)


def respell_count(name: str, value: Term, distinct: bool, only: Sql) -> str:
    """DuckDB has no count_distinct, and its count_if of no rows is null."""
    if name == "count_distinct":
        return f"count(DISTINCT {value.theirs}){only.theirs}"
    return f"count({'DISTINCT ' * distinct}nullif({value.theirs}, false)){only.theirs}"


def respell_quantile(value: Term, listed: str, fraction: str) -> str:
    """DuckDB's quantile_cont rounds to the scale of its input; oracle.MACROS do not."""
    wide = f"DECIMAL(30, {value.scale})" if value.kind in EXACT else "DOUBLE"
    values = f"list_sort(list_filter({listed}, lambda v: v IS NOT NULL))::{wide}[]"
    return f"interpolate({values}, {fraction})"
