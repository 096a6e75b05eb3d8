"""A Hypothesis strategy that lays a script out anew, and keeps its meaning."""

import random
from pathlib import Path

from hypothesis import strategies as st

from npm_lang.diagnostics import Source
from npm_lang.syntax.layout import split_declarations
from npm_lang.syntax.tokens import scan

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted([*ROOT.glob("specs/**/*.npm"), *ROOT.glob("stdlib/**/*.npm")])

_SPACES = (" ", " ", "  ", "\t", "     ")
_REMARKS = ("", " a remark", '"quoted', " ) ] } , {", "# größe  ", " long" * 25)
_PUNCTUATION = frozenset("(),:[]{}")


def relayouts(text, *, free=True):
    """`text` with other spaces, line ends and line breaks. Its own comments stay, in order.

    With `free`, also new comments and blank lines, and breaks in role lines and clauses. The
    formatter keeps those, so only without `free` is its output that of `text`.
    """
    # One seed, as a draw for each gap would overrun Hypothesis's buffer on a long script.
    return st.integers(0, 2**32).map(lambda seed: _relay(text, random.Random(seed), free))


def _relay(text, chance, free):
    tokens = [token for token in scan(Source(Path("relaid.npm"), text)) if token.kind != "comment"]
    rate = chance.choice((0.02, 0.2, 0.7))
    parts, end = [], 0
    for declaration in split_declarations(tokens):
        before, depth, in_rule = None, 0, declaration[0].text == "rule"
        for token in declaration:
            if token.kind == "newline":
                before = None
                continue
            gap = text[end : token.span.start]
            if before and not gap and token.text == "[" and _may_end_value(before):
                pass  # an index must touch
            elif chance.random() < rate and _may_break(before, token, gap, depth, in_rule, free):
                gap = _respace(gap, chance) + _line_break(chance, free)
            elif "\n" in gap and (not depth or "#" in gap):
                gap = _respace(gap, chance)
            else:
                may_touch = before and _may_touch(before, token)
                gap = "" if may_touch and chance.random() < 0.5 else chance.choice(_SPACES)
            parts += [gap, token.text]
            depth += (token.text in ("(", "[")) - (token.text in (")", "]"))
            before, end = token, token.span.end
    relaid = "".join(parts) + text[end:].rstrip() + chance.choice(("", "\n", "\n\n\n"))
    return relaid.replace("\n", chance.choice(("\n", "\r\n")))


def _may_end_value(token):
    return token.kind != "symbol" or token.text in (")", "]")


def _may_touch(before, token):
    if token.text == "[":
        return not _may_end_value(before)
    return bool({before.text, token.text} & _PUNCTUATION)


def _may_break(before, token, gap, depth, in_rule, free):
    if not free:
        return "#" not in gap and (depth or token.text == "{")
    if before is None or depth or before.text in (",", "{") or token.text in ("{", "}"):
        return True
    return in_rule and bool({before.text, token.text} & {"if", "and"})


def _line_break(chance, free):
    lines = []
    for _ in range(chance.choice((1, 1, 2, 3))):
        remark = f"#{chance.choice(_REMARKS)}" if free and chance.random() < 0.4 else ""
        lines.append(remark + "\n" + chance.choice(("", *_SPACES)))
    return "".join(lines)


def _respace(gap, chance):
    return "\n".join(chance.choice(("", *_SPACES)) + line.strip() for line in gap.split("\n"))
