"""The intervention graph: runs, the edits in them, and what is read from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from attrs import field, frozen

from npm_lang.compiler.terms import Term
from npm_lang.evidence.manifest import Site
from npm_lang.evidence.records import Array, Key, Status
from npm_lang.graph.rows import Cells, Rows
from npm_lang.graph.units import Direction, Unit


@frozen(cache_hash=True)
class Fill:
    """Fixed numbers: one, one for each element of a flattened cell, or those for each token."""

    text: str
    numbers: Array = field(eq=False, repr=False)

    def at(self, elements: slice | Array, tokens: Array, direction: Direction | None) -> Array:
        """What it writes into cells. Along a direction, one number is the coordinate itself."""
        if not self.numbers.ndim:
            return self.numbers
        chosen = self.numbers[..., elements]
        chosen = chosen[tokens] if chosen.ndim == 2 else chosen
        return chosen if direction is None else chosen @ direction.vector[:, None]


@frozen(cache_hash=True)
class Lookup:
    """The embedding of a token."""

    text: str
    token: int


@frozen
class Deletion:
    text: str = "deleted"


@frozen(cache_hash=True)
class Donor:
    """Cells of another run. For each receiving row its row there, and for each cell its token."""

    text: str
    run: Run = field(eq=False)
    rows: Array = field(eq=False, repr=False)
    tokens: Array = field(eq=False, repr=False)


@frozen(cache_hash=True)
class MostDifferent:
    """A donor's values in the `counts` elements of each row where they are furthest from `own`."""

    text: str
    donor: Donor = field(eq=False)
    own: Run = field(eq=False)
    counts: Array = field(eq=False, repr=False)


@frozen(cache_hash=True)
class Mean:
    """Means over groups of cells of an unedited run. A cell in no group has -1."""

    text: str
    over: Rows = field(eq=False)
    donor_groups: Array = field(eq=False, repr=False)
    groups: Array = field(eq=False, repr=False)


Value = Fill | Lookup | Deletion | Donor | MostDifferent | Mean


@frozen(cache_hash=True)
class Edit:
    site: Site
    elements: int = field(repr=False)
    cells: Cells
    value: Value
    direction: Direction | None = None


@frozen(cache_hash=True)
class Run:
    """One forward pass per row. It is a variant of the run that lacks its `own` edits."""

    rows: Rows
    before: tuple[Edit, ...] = ()
    own: tuple[Edit, ...] = ()
    after: tuple[Edit, ...] = ()

    @property
    def edits(self) -> tuple[Edit, ...]:
        return self.before + self.own + self.after

    @property
    def deletions(self) -> list[Edit]:
        return [edit for edit in self.edits if isinstance(edit.value, Deletion)]

    @property
    def reference(self) -> Run:
        return Run(self.rows, self.before + self.after)


@frozen(cache_hash=True)
class Expression:
    """A value of `shape` for each row. Two expressions on the same rows are equal by `text`.

    The leaves are `read` (whose `payload` is a `Read`) and `rows` (an array with one entry a row).
    """

    text: str
    op: str = field(eq=False)
    shape: tuple[int, ...] = field(eq=False)
    operands: tuple[Expression, ...] = field(eq=False, default=())
    payload: Any = field(eq=False, default=None, repr=False)

    def parts(self) -> Iterator[Expression]:
        """It and its operands, leaving out the insides of what the unedited run supplies."""
        yield self
        for operand in self.operands if self.op != "unedited" else ():
            yield from operand.parts()

    @property
    def reads(self) -> list[Read]:
        return [part.payload for part in self.parts() if part.op == "read"]

    @property
    def unedited_reads(self) -> list[Read]:
        inner = [part.operands[0] for part in self.parts() if part.op == "unedited"]
        return [read for expression in inner for read in expression.reads]


@frozen(eq=False)
class Read:
    site: Site
    elements: int
    # For each row its tokens, filled up with -1, which reads as zeros.
    tokens: Array


@frozen(eq=False)
class Attribution:
    method: Term
    units: tuple[Unit, ...]
    statistic: str


@frozen(eq=False)
class Measurement:
    """What one cell of a record holds: a target's value for each draw and row."""

    key: Key
    cell: str
    status: Status
    target: Expression
    runs: tuple[Run, ...]
    is_subject: bool = False
    # With this, a row holds each unit's attribution, and the runs' edits write the baseline.
    attribution: Attribution | None = None
    # With this, the cell holds as its one row what the function makes of all rows.
    reduce: Callable[[Array], Array] | None = None
