"""Decides what goes between each two words: nothing, a space, or a place to break the line."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto

from attrs import frozen

from npm_lang.syntax.formatting.page import Page
from npm_lang.syntax.formatting.roles import Role
from npm_lang.syntax.formatting.words import Word

_STEP = 2


class _Shape(Enum):
    LINE = auto()  # a declaration, or a line or clause in braces
    ITEMS = auto()  # arguments or a list: one to a line
    NUMBERS = auto()  # as many to a line as fit
    PARENTHESES = auto()
    INDEX = auto()  # breaks only for a comment


@frozen
class _Frame:
    shape: _Shape
    # Of the lines that start inside it, and of the line that closes it.
    inner: int
    outer: int


def arrange(words: Sequence[Word]) -> Page:
    arranger = _Arranger(words)
    for position in range(len(words)):
        arranger.place(position)
    return arranger.page


class _Arranger:
    def __init__(self, words: Sequence[Word]) -> None:
        self.page = Page()
        self._words = words
        self._frames = [_Frame(_Shape.LINE, 0, 0)]
        self._margin = 0  # of declarations, or of the lines in braces
        self._indent = 0  # of the line being written, if the groups around it break
        self._in_rule = False
        self.page.open_group()

    def place(self, position: int) -> None:
        before, word = self._words[position - 1], self._words[position]
        if word.is_first or word.text == "}":
            self._start_line(before, word, position)
        elif word.text in (")", "]"):
            self._close_bracket(before, word)
        elif self._frames[-1].shape is _Shape.LINE:
            self._continue_line(before, word)
        else:
            self._continue_bracket(before, word)
        self.page.write(word.text)
        if word.text in ("(", "["):
            self._frames.append(_Frame(_shape(before, word), self._indent + _STEP, self._indent))
            self.page.open_group()
            self.page.open_group()  # of the first item
        elif word.text == "{":
            self._margin = _STEP

    def _start_line(self, before: Word, word: Word, position: int) -> None:
        self.page.close_group()
        allows_blank = before.text != "{"
        for comment in word.comments_before:
            if comment.newlines_before:
                is_apart = allows_blank and comment.newlines_before > 1
                self.page.new_line(self._margin, after_blank=is_apart)
                allows_blank = True
            self.page.comment(comment.text if comment.newlines_before else f"  {comment.text}")
        if word.text != "}":
            self.page.new_line(self._margin, after_blank=allows_blank and word.newlines_before > 1)
        elif before.text != "{" or word.comments_before:
            self.page.new_line(0)
        if word.text == "}" or not self._margin:
            self._margin, self._in_rule = 0, word.is_keyword("rule")
        # A block's head goes on further in than its body does.
        self._frames = [_Frame(_Shape.LINE, 2 * _STEP, self._margin)]
        self._indent = 2 * _STEP if self._has_comma(position) else self._margin
        self.page.open_group()

    def _has_comma(self, first: int) -> bool:
        """Whether the line that starts here has a comma outside brackets."""
        depth = 0
        for position in range(first + 1, len(self._words)):
            word = self._words[position]
            if word.is_first or (word.text == "," and not depth):
                return not word.is_first
            depth += (word.text in ("(", "[")) - (word.text in (")", "]"))
        return False

    def _continue_line(self, before: Word, word: Word) -> None:
        starts_condition = self._in_rule and word.is_keyword("if", "and")
        if before.text == "," or starts_condition:
            if word.newlines_before:  # the author's choice of several lines stands
                self.page.break_group()
            self._break(word, self._margin if starts_condition else self._frames[-1].inner, " ")
        else:
            self.page.write(_space(before, word))

    def _continue_bracket(self, before: Word, word: Word) -> None:
        frame = self._frames[-1]
        if before.text == "," and frame.shape is _Shape.NUMBERS and not word.comments_before:
            self.page.close_group()
            self.page.open_group()
            self._break(word, frame.inner, " ")
        elif before.text in ("(", "[", ","):
            self.page.close_group()
            if frame.shape is not _Shape.INDEX or word.comments_before:
                self._break(word, frame.inner, _space(before, word))
            self.page.open_group()
        elif word.comments_before or word.is_keyword("where", "and", "or"):
            is_item = frame.shape in (_Shape.ITEMS, _Shape.NUMBERS)
            self._break(word, frame.inner + _STEP * is_item, " ")
        else:
            self.page.write(_space(before, word))

    def _close_bracket(self, before: Word, word: Word) -> None:
        frame = self._frames.pop()
        is_empty = before.text in ("(", "[")
        self.page.close_group()
        if before.text == ",":
            self.page.break_group()
        elif frame.shape in (_Shape.ITEMS, _Shape.NUMBERS) and not is_empty:
            self.page.trailing_comma()
        self._write_comments(word, frame.inner)
        if word.comments_before or not (is_empty or frame.shape is _Shape.INDEX):
            self.page.may_break(frame.outer)
        self.page.close_group()
        self._indent = frame.outer

    def _break(self, word: Word, indent: int, otherwise: str) -> None:
        self._write_comments(word, indent)
        self.page.may_break(indent, otherwise)
        self._indent = indent

    def _write_comments(self, word: Word, indent: int) -> None:
        for comment in word.comments_before:
            self.page.break_group()
            if comment.newlines_before:
                self.page.new_line(indent)
            self.page.comment(comment.text if comment.newlines_before else f"  {comment.text}")


def _shape(before: Word, bracket: Word) -> _Shape:
    if bracket.role is not None:
        return _Shape.NUMBERS if bracket.role is Role.NUMBER_LIST else _Shape.ITEMS
    if bracket.text == "[":
        return _Shape.INDEX
    has_arguments = before.role is Role.CALLED or before.is_keyword("with")
    return _Shape.ITEMS if has_arguments else _Shape.PARENTHESES


def _space(before: Word, word: Word) -> str:
    if word.text == "." and before.kind == "number":  # `1.x` would be one token
        return " "
    touches = (
        before.text in ("(", "[", ".", "..")
        or before.role is Role.SIGN
        or word.text in (",", ":", ".", "..")
        or (word.text == "(" and before.role is Role.CALLED)
        or (word.text == "[" and word.role is None)
    )
    return "" if touches else " "
