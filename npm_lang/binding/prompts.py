"""Turns texts into the tokens that a model reads, and answers into the ids that a target reads."""

from __future__ import annotations

from typing import Any

from npm_lang.compiler.builtins import ANSWER_TARGETS
from npm_lang.compiler.terms import Term, Type, literal
from npm_lang.data.table import Row, Table
from npm_lang.diagnostics import error, quoted
from npm_lang.evidence.digests import digest
from npm_lang.evidence.manifest import Prompt


class Prompter:
    def __init__(
        self, tokenizer: Any, declared: Term | None, *, is_language_model: bool, longest: int | None
    ) -> None:
        self.prompts: dict[str, Prompt] = {}
        self._tokenizer = tokenizer
        self._longest = min(longest or tokenizer.model_max_length, tokenizer.model_max_length)
        self._bos: int | None = tokenizer.bos_token_id
        sample = tokenizer("a", return_special_tokens_mask=True)
        self._adds_bos = bool(sample["special_tokens_mask"][0])
        wanted, span = (declared.option("bos"), declared.span) if declared else (None, None)
        if wanted is None and is_language_model and not self._adds_bos:
            message = "this tokenizer adds no BOS token, and results depend on whether there is one"
            raise error("missing-bos", message, span, "write `bos: true` or `bos: false`")
        if wanted and not self._adds_bos and self._bos is None:
            raise error(
                "missing-bos", "this tokenizer has no BOS token", span, "write `bos: false`"
            )
        self._wants_bos = self._adds_bos if wanted is None else wanted

    @property
    def identity(self) -> str:
        return digest([self._tokenizer.backend_tokenizer.to_str(), self._wants_bos])

    def add_inputs(self, table: Table) -> None:
        rows = [row for row in table.rows if row.input_id not in self.prompts]
        for row in rows:
            if not isinstance(row.input, str) or not row.input.strip():
                message = f"the model reads text, and the input of {row} is {literal(row.input)}"
                raise error("bad-input", message, table.input.span, "give every row a text")
        if not rows:
            return
        encoded = self._tokenizer(
            [row.input for row in rows],
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
            verbose=False,
        )
        columns = (encoded[name] for name in ("input_ids", "offset_mapping", "special_tokens_mask"))
        for row, *parts in zip(rows, *columns, strict=True):
            prompt = self.prompts[row.input_id] = self._prompt(list(zip(*parts, strict=True)))
            if len(prompt.tokens) > self._longest:
                message = f"{row} has {len(prompt.tokens)} tokens; the model reads {self._longest}"
                raise error("input-too-long", message, table.input.span, "shorten it")

    def add_answers(self, table: Table, term: Term) -> None:
        for answer in _answers_in(term):
            for row, text in zip(table.rows, table.values(answer), strict=True):
                known = self.prompts[row.input_id].answers
                if isinstance(text, str) and text not in known:
                    known[text] = self._answer_id(row, text, answer)

    def token_id(self, text: Term) -> int:
        ids = self._tokenizer(text.value, add_special_tokens=False)["input_ids"]
        is_unknown = (
            ids == [self._tokenizer.unk_token_id] and text.value != self._tokenizer.unk_token
        )
        if len(ids) != 1 or is_unknown:
            message = f"{text.text} is not one token of this tokenizer"
            hint = f"its special tokens are {quoted(self._tokenizer.all_special_tokens)}"
            raise error("multi-token-answer", message, text.span, hint)
        return int(ids[0])

    def _prompt(self, tokens: list[tuple[Any, ...]]) -> Prompt:
        if self._wants_bos != self._adds_bos:
            tokens = [(self._bos, (0, 0), 1), *tokens] if self._wants_bos else tokens[1:]
        return Prompt(
            tuple(token for token, _, _ in tokens),
            tuple(start for _, (start, _), _ in tokens),
            tuple(end for _, (_, end), _ in tokens),
            tuple(position for position, (_, _, is_added) in enumerate(tokens) if is_added),
        )

    def _answer_id(self, row: Row, text: str, answer: Term) -> int:
        prompt: str = row.input
        tokens = self._continuation(prompt, text)
        if prompt.endswith(" "):
            message = f"{row} ends in a space, which this tokenizer puts at the start of a word"
            hint = (
                f"remove it from the input, and write the answer as {literal(' ' + text.strip())}"
            )
            raise error("trailing-space", message, answer.span, hint)
        if text[:1].isalpha() and not prompt[-1].isspace() and prompt[-1] not in "\"'([{-/“‘":  # noqa: RUF001
            spaced = self._continuation(prompt, " " + text)
            if len(spaced) == 1 and spaced != tokens:
                message = f"in {row} the model would say {literal(' ' + text)}, not {literal(text)}"
                exact = f", or use `token_id({tokens[0]})` for this very token" * (len(tokens) == 1)
                raise error(
                    "unspaced-answer", message, answer.span, f"start it with a space{exact}"
                )
        if len(tokens) != 1 or tokens[0] == self._tokenizer.unk_token_id != self._bos:
            pieces = ", ".join(literal(self._tokenizer.decode([token])) for token in tokens)
            message = f"in {row} the answer {literal(text)} is {len(tokens)} tokens: {pieces}"
            hint = (
                "use an answer that is one known token, or read only its first with `token_id(n)`"
            )
            raise error("multi-token-answer", message, answer.span, hint)
        return tokens[0]

    def _continuation(self, prompt: str, text: str) -> list[int]:
        """The tokens of `text` after `prompt`, which can differ from its tokens alone."""
        before, joined, alone = self._tokenizer(
            [prompt, prompt + text, text], add_special_tokens=False, verbose=False
        )["input_ids"]
        return list(joined[len(before) :] if joined[: len(before)] == before else alone)


def _answers_in(term: Term) -> list[Term]:
    found: list[Term] = []
    for part in term.walk(enter=lambda inner: inner.type is not Type.DATA):
        if part.op in ANSWER_TARGETS or any(inner.op == "predicted" for inner in part.arguments):
            found += [inner for inner in part.arguments if inner.type in {Type.TEXT, Type.ROW}]
    return found
