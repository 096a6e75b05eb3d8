"""Steps through LALR tables, and builds the parse tree that Lark would."""

from __future__ import annotations

from typing import Any, NamedTuple

from npm_lang.syntax.tokens import Token

END = "$END"


class Production(NamedTuple):
    origin: str
    size: int
    # The name of the branch that it builds. None: its children join those of its parent.
    label: str | None
    # The symbols that become children, by position. None: an absent `[optional]`.
    kept: list[int | None]
    # A `?rule`: an only child stands in for the branch.
    collapses: bool


class Tables(NamedTuple):
    terminal_of_text: dict[str, str]
    productions: list[Production]
    # For each state and symbol, the next state or `~index` of a production. State 0 is the first.
    actions: list[dict[str, int]]
    final_state: int


class Branch(NamedTuple):
    label: str
    children: list[Branch | Token | None]
    start: int
    end: int


class Parser:
    """Takes the tokens of one declaration, one at a time."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._states = [0]
        self._values: list[Any] = []
        self._starts: list[int] = []
        self._end = 0

    @property
    def choices(self) -> dict[str, int]:
        """The symbols that may come next, and with LALR's merged states perhaps a few more."""
        return self._tables.actions[self._states[-1]]

    def feed(self, terminal: str, token: Token) -> bool:
        """Whether the token fits."""
        if (state := self._reduce_before(terminal)) is None:
            return False
        self._states.append(state)
        self._values.append(token)
        self._starts.append(token.span.start)
        self._end = token.span.end
        return True

    def finish(self) -> Branch | None:
        """The tree, or None if the declaration is incomplete."""
        self._reduce_before(END)
        return self._values[0] if self._states[-1] == self._tables.final_state else None

    def accepts(self, terminal: str) -> bool:
        states = list(self._states)
        while (action := self._tables.actions[states[-1]].get(terminal)) is not None and action < 0:
            production = self._tables.productions[~action]
            del states[len(states) - production.size :]
            states.append(self._tables.actions[states[-1]][production.origin])
        return action is not None

    def _reduce_before(self, terminal: str) -> int | None:
        """The state that `terminal` then leads to."""
        states, actions = self._states, self._tables.actions
        while (action := actions[states[-1]].get(terminal)) is not None and action < 0:
            origin, size, _, kept, collapses = production = self._tables.productions[~action]
            # Most steps only lift a value through the levels of precedence.
            if collapses and size == len(kept) == 1 and type(self._values[-1]) is Branch:
                states[-1] = actions[states[-2]][origin]
                continue
            self._build(production)
            del states[len(states) - size :]
            states.append(actions[states[-1]][origin])
        return action

    def _build(self, production: Production) -> None:
        first = len(self._values) - production.size
        children: list[Any] = []
        for position in production.kept:
            child = None if position is None else self._values[first + position]
            if not isinstance(child, list):
                children.append(child)
            elif children:
                children += child
            else:  # a copy would make a long repetition quadratic
                children = child
        start = self._starts[first] if production.size else self._end
        value: Any = children
        if production.collapses and len(children) == 1:
            value = children[0]
        elif production.label:
            value = Branch(production.label, children, start, self._end)
        self._values[first:] = [value]
        self._starts[first:] = [start]
