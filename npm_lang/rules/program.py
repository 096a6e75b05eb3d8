"""The parts of a Datalog program."""

from __future__ import annotations

from attrs import field, frozen

Constant = str | int | float
Row = tuple[Constant, ...]


@frozen
class Variable:
    """`_` matches anything and binds nothing."""

    name: str


@frozen
class Arithmetic:
    """`+`, `-`, `*` or `/`. It stands in comparisons only, so no rule invents values for ever."""

    operator: str
    left: Operand
    right: Operand


Operand = Variable | Constant | Arithmetic


@frozen
class Atom:
    predicate: str
    arguments: tuple[Variable | Constant, ...]


@frozen
class Negation:
    atom: Atom


@frozen
class Comparison:
    """`==`, `!=`, `<`, `<=`, `>` or `>=`."""

    operator: str
    left: Operand
    right: Operand


@frozen
class Count:
    """Binds `result` to the number of facts that match `atom`, which may be zero."""

    result: Variable
    atom: Atom


Condition = Atom | Negation | Comparison | Count


@frozen
class Clause:
    head: Atom
    conditions: tuple[Condition, ...]
    # The caller's own note of where the clause came from; proofs hand it back.
    origin: object = field(default=None, eq=False)
