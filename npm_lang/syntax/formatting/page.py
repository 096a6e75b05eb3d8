"""Fits text to the width: a group stays on one line, or else takes every break of its own."""

from __future__ import annotations

from attrs import define

WIDTH = 100


@define
class Group:
    # Offsets in the text as it would be with no break taken. The end is that of the first break
    # after the group, because what comes before that must share the group's line.
    start: int
    end: int = 0
    is_broken: bool = False


@define
class _Choice:
    group: Group
    if_flat: str
    if_broken: str


class Page:
    def __init__(self) -> None:
        self._parts: list[str | Group | _Choice] = []
        self._open = [Group(0, is_broken=True)]
        self._unmeasured: list[Group] = []
        self._offset = 0

    def write(self, text: str) -> None:
        self._parts.append(text)
        self._offset += len(text)

    def comment(self, text: str) -> None:
        """Takes no room, so that a remark never reshapes the code beside it."""
        self._parts.append(text)

    def open_group(self) -> None:
        self._open.append(Group(self._offset))
        self._parts.append(self._open[-1])

    def close_group(self) -> None:
        group = self._open.pop()
        self._open[-1].is_broken |= group.is_broken
        self._unmeasured.append(group)

    def break_group(self) -> None:
        """Breaks the open group, and so all those around it."""
        self._open[-1].is_broken = True

    def trailing_comma(self) -> None:
        """Only if the open group breaks. The groups inside it leave room."""
        self._parts.append(_Choice(self._open[-1], "", ","))
        self._measure(self._offset + 1)

    def may_break(self, indent: int, otherwise: str = "") -> None:
        self._measure(self._offset)
        self._parts.append(_Choice(self._open[-1], otherwise, "\n" + " " * indent))
        self._offset += len(otherwise)

    def new_line(self, indent: int, *, after_blank: bool = False) -> None:
        self.break_group()
        if after_blank:
            self.may_break(0)
        self.may_break(indent)

    def render(self) -> str:
        texts, column = [], 0
        for part in self._parts:
            if isinstance(part, Group):
                part.is_broken |= column + part.end - part.start > WIDTH
                continue
            if isinstance(part, _Choice):
                part = part.if_broken if part.group.is_broken else part.if_flat
            texts.append(part)
            column = len(part) - 1 if part.startswith("\n") else column + len(part)
        return "".join(texts).lstrip("\n")

    def _measure(self, end: int) -> None:
        for group in self._unmeasured:
            group.end = end
        self._unmeasured.clear()
