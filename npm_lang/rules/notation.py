"""Writes conditions as a script would, with or without their variables filled in."""

from __future__ import annotations

import json
from collections.abc import Mapping

from npm_lang.rules.program import (
    Arithmetic,
    Atom,
    Comparison,
    Condition,
    Constant,
    Count,
    Negation,
    Operand,
    Variable,
)

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}


def substitute(condition: Condition, bindings: Mapping[str, Constant]) -> Condition:
    """Fills in the bound variables. A count's result can only be a variable, so it stays one."""

    def term(value: Variable | Constant) -> Variable | Constant:
        return bindings.get(value.name, value) if isinstance(value, Variable) else value

    def operand(value: Operand) -> Operand:
        if isinstance(value, Arithmetic):
            return Arithmetic(value.operator, operand(value.left), operand(value.right))
        return term(value)

    def atom(value: Atom) -> Atom:
        return Atom(value.predicate, tuple(map(term, value.arguments)))

    match condition:
        case Atom():
            return atom(condition)
        case Negation():
            return Negation(atom(condition.atom))
        case Count():
            return Count(condition.result, atom(condition.atom))
        case Comparison(operator, left, right):
            return Comparison(operator, operand(left), operand(right))


def text(condition: Condition) -> str:
    match condition:
        case Atom(predicate, arguments):
            return f"{predicate}({', '.join(map(_operand_text, arguments))})"
        case Negation(atom):
            return f"not {text(atom)}"
        case Count(result, atom):
            return f"{result.name} = count({text(atom)})"
        case Comparison(operator, left, right):
            return f"{_operand_text(left)} {operator} {_operand_text(right)}"


def _operand_text(operand: Operand, bracket_below: int = 0) -> str:
    match operand:
        case Variable(name):
            return name
        case Arithmetic(operator, left, right):
            level = _PRECEDENCE[operator]
            written = f"{_operand_text(left, level)} {operator} {_operand_text(right, level + 1)}"
            return f"({written})" if level < bracket_below else written
        case str():
            return json.dumps(operand, ensure_ascii=False)
        case float():
            return f"{operand:.6g}"
        case _:
            return str(operand)
