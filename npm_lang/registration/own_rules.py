"""The canonical text and digests of a script's own rules."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from attrs import astuple, evolve, has

from npm_lang.compiler.files import STDLIB
from npm_lang.compiler.plan import Plan, origin_of
from npm_lang.compiler.predicates import PUBLIC
from npm_lang.compiler.terms import Term, literal
from npm_lang.diagnostics import Span
from npm_lang.evidence.digests import digest
from npm_lang.rules.notation import text
from npm_lang.rules.program import Arithmetic, Atom, Clause, Count, Negation, Variable


@cache
def library() -> str:
    """The release, and a digest of the rules and maps that come with it."""
    sources = [path.read_text(encoding="utf-8") for path in sorted(STDLIB.rglob("*.npm"))]
    return f"{version('npm-lang')} {digest(sources)[:12]}"


def is_library(span: Span | None) -> bool:
    path = span.source.path if span else Path()
    return path.is_relative_to(STDLIB) and ".." not in path.relative_to(STDLIB).parts


def own_rules(plan: Plan) -> dict[str, str]:
    """A library that a script uses counts by its name, so that an upgrade is no amendment."""
    found, own = {}, []
    for clause in plan.clauses:
        span = origin_of(clause).span
        if not is_library(span):
            own.append(clause)
        elif (path := span.source.path).parent == STDLIB:
            found[f"std.{path.stem}"] = f"use std.{path.stem}"
    # A helper is known by what defines it. Each round takes in helpers one step further away.
    helpers = {c.head.predicate: "" for c in own if c.head.predicate not in PUBLIC}
    for _ in helpers:
        helpers = {
            name: digest(sorted(_digest(c, helpers) for c in own if c.head.predicate == name))
            for name in helpers
        }
    return found | dict(sorted((_digest(clause, helpers), _text(clause)) for clause in own))


def renamed(term: Term, names: Mapping[str, str]) -> Term:
    def rename(part: Term) -> Term:
        return evolve(part, value=names.get(part.value, "")) if part.op == "parameter" else part

    return term.rewritten(rename)


def _digest(clause: Clause, helpers: Mapping[str, str]) -> str:
    variables = {"_": "_"}

    def structure(part: object) -> object:
        if isinstance(part, Variable):
            return [variables.setdefault(part.name, str(len(variables)))]
        if isinstance(part, Atom):
            return [helpers.get(part.predicate, part.predicate), structure(part.arguments)]
        if has(type(part)):
            return [type(part).__name__, structure(astuple(part, recurse=False))]  # type: ignore[arg-type]
        return [structure(item) for item in part] if isinstance(part, tuple) else repr(part)

    logic = structure((clause.head, clause.conditions))
    return digest([logic, renamed(origin_of(clause).message, variables).text])


def _as_written(part: Any) -> Any:
    """`text` is for proofs: it rounds numbers, and shows the mark of a renamed helper."""
    if isinstance(part, Atom):
        arguments = tuple(map(_operand, part.arguments))
        return Atom(part.predicate.rstrip("'"), arguments)
    if isinstance(part, Negation | Count):
        return evolve(part, atom=_as_written(part.atom))
    return evolve(part, left=_operand(part.left), right=_operand(part.right))


def _operand(operand: Any) -> Any:
    if isinstance(operand, Arithmetic):
        return _as_written(operand)
    if isinstance(operand, Variable):
        return operand
    return Variable(repr(float(operand)) if isinstance(operand, float) else literal(operand))


def _text(clause: Clause) -> str:
    origin = origin_of(clause)
    head, *conditions = (text(_as_written(part)) for part in (clause.head, *clause.conditions))
    logic = head + f" if {' and '.join(conditions)}" * bool(conditions)
    return f"rule {origin.name} {origin.message.text} {{ {logic} }}"
