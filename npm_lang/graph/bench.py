"""All that lowering needs for one set of rows, and the measurements made on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from npm_lang.compiler.plan import Architecture
from npm_lang.compiler.terms import Term
from npm_lang.evidence.digests import digest
from npm_lang.evidence.manifest import Model
from npm_lang.evidence.records import PROTOCOL, Key, Status
from npm_lang.graph.breakpoints import Breakpoints
from npm_lang.graph.edits import Edits, Line
from npm_lang.graph.nodes import Expression, Measurement
from npm_lang.graph.rows import Rows
from npm_lang.graph.targets import Targets
from npm_lang.graph.units import Unit


class Bench:
    def __init__(
        self,
        model: Model,
        maps: Sequence[Architecture],
        rows: Rows,
        rows_of: Callable[[Term], Rows],
    ) -> None:
        self.model = model
        self.rows = rows
        self.breakpoints = Breakpoints(model, maps, rows)
        self.edits = Edits(self.breakpoints, rows_of)
        self.targets = Targets(model, self.breakpoints)

    def measure(self, target: Expression, lines: Sequence[Line] = ()) -> Measurement:
        """The target in a run that other runs are compared with."""
        key = self._key(target.text, [line.text for line in lines])
        status: Status = "interventional" if lines else "observed"
        return Measurement(key, "", status, target, self.edits.runs(lines))

    def measure_edited(self, target: Expression, lines: Sequence[Line]) -> Measurement:
        """The same, computed as a variant of the unedited run."""
        key = self._key(target.text, [line.text for line in lines])
        return Measurement(key, "", "interventional", target, self.edits.runs((), lines), True)

    def measure_variant(
        self,
        target: Expression,
        before: Sequence[Line],
        own: Line,
        after: Sequence[Line] = (),
        *,
        is_subject: bool = False,
    ) -> Measurement:
        """One cell of a record whose cells differ in the units of their `own` line."""
        texts = [line.text for line in (*before, own, *after)]
        texts[len(before)] = f"each <- {own.replacement}"
        key, runs = self._key(target.text, texts), self.edits.runs(before, [own], after)
        return Measurement(key, own.units, "interventional", target, runs, is_subject)

    def measure_unit(self, unit: Unit, lines: Sequence[Line] = ()) -> Measurement:
        key = self._key("activation(each)", [line.text for line in lines])
        target = self.targets.activation(unit)
        return Measurement(key, digest(target.text), "measured", target, self.edits.runs(lines))

    def _key(self, target: str, edits: list[str]) -> Key:
        return Key(self.model.digest, self.rows.table.digest, target, "; ".join(edits), PROTOCOL)
