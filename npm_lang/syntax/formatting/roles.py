"""Says what a token is for, where its text does not: `-` may be a sign, and `and` a name."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto

from attrs import fields

from npm_lang.syntax import tree


class Role(Enum):
    NAME = auto()
    CALLED = auto()  # a name that arguments or parameters may follow
    SIGN = auto()
    LIST = auto()
    NUMBER_LIST = auto()


def roles_in(script: tree.Script) -> dict[int, Role]:
    """By the offset at which the token starts."""
    roles: dict[int, Role] = {}
    for node in _nodes(script):
        match node:
            case tree.Name():
                roles.setdefault(node.span.start, Role.NAME)
            case tree.Call(name) | tree.Define(name):
                roles[name.span.start] = Role.CALLED
            case tree.Unary("-"):
                roles[node.span.start] = Role.SIGN
            case tree.ListOf(items):
                is_numeric = all(map(_is_number, items))
                roles[node.span.start] = Role.NUMBER_LIST if is_numeric else Role.LIST
    return roles


def _nodes(script: tree.Script) -> Iterator[tree.Node]:
    pending: list[object] = [script.declarations]
    while pending:
        value = pending.pop()
        if isinstance(value, tuple):
            pending += value
        elif isinstance(value, tree.Node):
            yield value
            pending += [getattr(value, field.name) for field in fields(type(value))]


def _is_number(item: tree.Expression) -> bool:
    unsigned = item.operand if isinstance(item, tree.Unary) and item.operator == "-" else item
    return isinstance(unsigned, tree.Number | tree.Percentage)
