"""The canonical text and digests of a script's own rules and architecture maps."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version

from attrs import astuple, evolve, has

from npm_lang.compiler.files import STDLIB
from npm_lang.compiler.plan import Plan, origin_of
from npm_lang.compiler.predicates import PUBLIC
from npm_lang.compiler.terms import Term
from npm_lang.evidence.digests import digest
from npm_lang.rules.notation import text
from npm_lang.rules.program import Atom, Clause, Variable


@cache
def library() -> str:
    """The release, and a digest of the rules and maps that come with it."""
    sources = [path.read_text(encoding="utf-8") for path in sorted(STDLIB.rglob("*.npm"))]
    return f"{version('npm-lang')} {digest(sources)[:12]}"


def own_rules(plan: Plan) -> dict[str, str]:
    """A library that a script uses counts by its name, so that an upgrade is no amendment."""
    found, own = {}, []
    for clause in plan.clauses:
        path = origin_of(clause).span.source.path
        if not path.is_relative_to(STDLIB):
            own.append(clause)
        elif path.parent == STDLIB:
            found[f"std.{path.stem}"] = f"use std.{path.stem}"
    # A helper is known by what defines it. Each round takes in helpers one step further away.
    helpers = {c.head.predicate: "" for c in own if c.head.predicate not in PUBLIC}
    for _ in helpers:
        helpers = {
            name: digest(sorted(_digest(c, helpers) for c in own if c.head.predicate == name))
            for name in helpers
        }
    return found | dict(sorted((_digest(clause, helpers), _text(clause)) for clause in own))


def own_architectures(plan: Plan) -> dict[str, str]:
    """In their order, because the first that fits a model is used."""
    found = {}
    for architecture in plan.architectures:
        span = architecture.keys["when"].span
        if span is not None and span.source.path.is_relative_to(STDLIB):
            continue
        lines = [f"{key}: {term.text}" for key, term in sorted(architecture.keys.items())]
        for name, mapping in sorted(architecture.mappings.items()):
            usual = dict(zip(mapping.parameters, "lh", strict=False))
            body = _renamed(mapping.body, usual).text
            lines.append(f"{name}({', '.join(usual.values())}) = {body}".replace("() =", " =", 1))
        found[digest(lines)] = "\n".join([f"architecture {architecture.name} {{", *lines, "}"])
    return found


def _renamed(term: Term, names: Mapping[str, str]) -> Term:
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
    return digest([logic, _renamed(origin_of(clause).message, variables).text])


def _text(clause: Clause) -> str:
    origin = origin_of(clause)
    conditions = " and ".join(text(condition) for condition in clause.conditions)
    logic = text(clause.head) + f" if {conditions}" * bool(conditions)
    return f"rule {origin.name} {origin.message.text} {{ {logic} }}"
