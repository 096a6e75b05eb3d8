"""The steps from a script's path to its records, which every function of the interface shares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npm_lang.compiler.assemble import FaultyPlan, compile_script
from npm_lang.compiler.plan import Plan
from npm_lang.data.tables import Tables
from npm_lang.data.usage import data_faults, load_tables
from npm_lang.diagnostics import ScriptError, Source, error, in_order
from npm_lang.syntax.parser import read_source

if TYPE_CHECKING:
    from torch import nn

    from npm_lang.binding.bind import Bound
    from npm_lang.evidence.records import Record
    from npm_lang.evidence.store import Store
    from npm_lang.graph.schedule import Schedule

AnyPath = str | PathLike[str]
Folders = AnyPath | Sequence[AnyPath] | None
# Hears how many passes of a row through the model are done, and how many are planned so far.
Progress = Callable[[int, int], None]

DEFAULT_MEMORY = 2 * 2**30


def read(script: AnyPath | Source) -> tuple[Plan, Tables]:
    try:
        plan = compile_script(script if isinstance(script, Source) else read_source(Path(script)))
    except FaultyPlan as failure:
        found = [*failure.diagnostics, *data_faults(failure.plan)]
        raise ScriptError(*in_order(found)) from None
    return plan, load_tables(plan)


def open_store(script: AnyPath, evidence: Folders, *, must_exist: bool = False) -> Store:
    from npm_lang.evidence.store import Store

    named = [evidence] if isinstance(evidence, str | PathLike) else evidence or []
    for folder in map(Path, named) if must_exist else ():
        if not folder.is_dir():
            raise error("missing-file", f"there is no folder {folder}", None, "check the spelling")
    return Store(*map(Path, named or [Path(script).with_suffix(".evidence")]))


def bind(
    plan: Plan,
    tables: Tables,
    model: nn.Module | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    *,
    allow_python: bool = False,
) -> Bound:
    from npm_lang.binding import bind as binding

    return binding.bind(plan, tables, model, tokenizer, device, allow_python=allow_python)


def execute(
    work: Schedule,
    bound: Bound,
    keep: Callable[[Record], None],
    memory: int = DEFAULT_MEMORY,
    progress: Progress | None = None,
) -> list[str]:
    """Hands each record to `keep` as soon as it is done, and returns the run's notes."""
    from npm_lang.runtime import execute as runtime

    notes, done, planned = [], 0, work.row_passes
    with closing(runtime.execute(work, bound, memory)) as events:
        for event in events:
            if isinstance(event, runtime.Note):
                notes.append(event.text)
            elif not isinstance(event, runtime.Advanced):
                keep(event)
            elif progress is not None:
                progress(done := done + event.row_passes, planned)
    return notes
