"""Which variables a condition needs, and which it binds."""

from __future__ import annotations

from npm_lang.rules.program import (
    Arithmetic,
    Atom,
    Comparison,
    Condition,
    Constant,
    Count,
    Operand,
    Variable,
)

WILDCARD = "_"
Bindings = dict[str, Constant]


def is_wildcard(operand: Operand) -> bool:
    return isinstance(operand, Variable) and operand.name == WILDCARD


def names_in(operand: Operand) -> list[str]:
    """The names in one side of a comparison, `_` included."""
    if isinstance(operand, Arithmetic):
        return names_in(operand.left) + names_in(operand.right)
    return [operand.name] if isinstance(operand, Variable) else []


def needs(condition: Condition) -> list[str]:
    """The names that must have a value before the condition can be tried."""
    if isinstance(condition, Atom):
        return []
    if isinstance(condition, Comparison):
        return names_in(condition.left) + names_in(condition.right)
    return binds(condition.atom)


def binds(condition: Condition) -> list[str]:
    """The names that the condition gives a value, unless they have one already."""
    if isinstance(condition, Atom):
        arguments = condition.arguments
    elif isinstance(condition, Count):
        arguments = (condition.result,)
    else:
        return []
    return [each.name for each in arguments if isinstance(each, Variable) and each.name != WILDCARD]
