"""The Python interface, which the command calls too.

Each function imports the stages that it needs: `check` never loads NumPy, and only `run`, `sites`
and `plan(bind=True)` load torch.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from npm_lang.compiler.assemble import FaultyPlan, compile_script
from npm_lang.compiler.plan import Plan
from npm_lang.data.declaration import declaration_digest
from npm_lang.data.tables import Tables
from npm_lang.data.usage import data_faults, load_tables
from npm_lang.diagnostics import Diagnostic, ScriptError, in_order
from npm_lang.syntax.parser import read_source

if TYPE_CHECKING:
    from torch import nn

    from npm_lang.auditing.audit import Audit
    from npm_lang.auditing.explain import Explanation
    from npm_lang.auditing.results import Report
    from npm_lang.binding.bind import Bound
    from npm_lang.evidence.store import Store
    from npm_lang.graph.outline import Outline
    from npm_lang.graph.schedule import Schedule
    from npm_lang.graph.site_list import SiteList

AnyPath = str | PathLike[str]
# Hears how many passes of a row through the model are done, and how many are planned so far.
Progress = Callable[[int, int], None]

DEFAULT_MEMORY = 2 * 2**30


def check(path: AnyPath) -> tuple[Diagnostic, ...]:
    """Every error and warning that the script and its data show without a model."""
    try:
        return _read(path)[0].warnings
    except ScriptError as failure:
        return failure.diagnostics


def run(
    path: AnyPath,
    *,
    evidence: AnyPath | None = None,
    model: nn.Module | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    optimize: bool = True,
    memory: int = DEFAULT_MEMORY,
    progress: Progress | None = None,
) -> Report:
    """Measures what the evidence lacks, stores it, and audits the script.

    `model` and `tokenizer` stand in for the script's own; the model is left as it was found.
    `memory` is the budget for activations, in bytes.
    """
    from npm_lang.auditing import audit as auditing
    from npm_lang.graph.build import Graph
    from npm_lang.graph.schedule import schedule
    from npm_lang.runtime.self_check import Disagreement

    script, tables = _read(path)
    store, notes = _store(path, evidence), list[str]()
    if not script.studies:
        return auditing.audit(script, tables, None, store).report
    bound = _bind(script, tables, model, tokenizer, device)
    if optimize and bound.manifest.model.rows_interact:
        notes.append("each row ran alone, because a batch could change this model's results")
    graph = Graph(script, bound.manifest, tables, store)
    auditing.check_expectations(script, graph)
    store.save_manifest(bound.manifest)
    # A filter, ranking or fit must be measured before what depends on it can be planned.
    while (
        work := schedule(graph.measurements, bound.manifest.model, store, optimize)
    ).measurements:
        try:
            notes += _execute(work, bound, store, memory, progress)
        except Disagreement as failure:
            notes.append(f"the run fell back to plain passes, because {failure}")
            optimize = False
        graph = graph if graph.is_complete else Graph(script, bound.manifest, tables, store)
    return evolve(auditing.audit(script, tables, graph, store).report, notes=tuple(notes))


def audit(path: AnyPath, *, evidence: AnyPath | None = None) -> Report:
    """Derives every standing from stored evidence alone."""
    return _audit(path, evidence).report


def why(
    path: AnyPath, claim: str, *, row: int | None = None, evidence: AnyPath | None = None
) -> Explanation:
    """The proof of a claim's standing, or of one row's."""
    from npm_lang.auditing.explain import explain

    return explain(_audit(path, evidence), claim, row)


def plan(path: AnyPath, *, bind: bool = False, evidence: AnyPath | None = None) -> Outline:
    """The runs that the script requires. Exact counts need the model, which `bind` loads."""
    from npm_lang.graph.outline import outline

    script, tables = _read(path)
    manifest = _bind(script, tables).manifest if bind else None
    return outline(script, tables, manifest, _store(path, evidence))


def sites(path: AnyPath, *, model: nn.Module | None = None, tokenizer: Any = None) -> SiteList:
    """The places in the script's model where a breakpoint can stand."""
    from npm_lang.graph.site_list import list_sites

    script, tables = _read(path)
    # Without its studies, so that a misspelt module or answer does not keep the list away.
    bare = evolve(script, claims=(), experiments=())
    return list_sites(script, _bind(bare, tables, model, tokenizer).manifest.model)


def _read(path: AnyPath) -> tuple[Plan, Tables]:
    try:
        script = compile_script(read_source(Path(path)))
    except FaultyPlan as failure:
        found = [*failure.diagnostics, *data_faults(failure.plan)]
        raise ScriptError(*in_order(found)) from None
    return script, load_tables(script)


def _store(path: AnyPath, evidence: AnyPath | None) -> Store:
    from npm_lang.evidence.store import Store

    return Store(Path(path).with_suffix(".evidence") if evidence is None else Path(evidence))


def _bind(
    script: Plan,
    tables: Tables,
    model: nn.Module | None = None,
    tokenizer: Any = None,
    device: str | None = None,
) -> Bound:
    from npm_lang.binding.bind import bind

    return bind(script, tables, model, tokenizer, device)


def _execute(
    work: Schedule, bound: Bound, store: Store, memory: int, progress: Progress | None
) -> list[str]:
    from npm_lang.runtime.execute import Advanced, Note, execute

    notes, done, planned = [], 0, work.row_passes
    with closing(execute(work, bound, memory)) as events:
        for event in events:
            if isinstance(event, Note):
                notes.append(event.text)
            elif not isinstance(event, Advanced):
                store.add(event)
            elif progress is not None:
                progress(done := done + event.row_passes, planned)
    return notes


def _audit(path: AnyPath, evidence: AnyPath | None) -> Audit:
    from npm_lang.auditing import audit as auditing
    from npm_lang.graph.build import Graph

    script, tables = _read(path)
    store = _store(path, evidence)
    manifest = store.manifest(declaration_digest(script.model))
    graph = Graph(script, manifest, tables, store) if manifest else None
    return auditing.audit(script, tables, graph, store)
