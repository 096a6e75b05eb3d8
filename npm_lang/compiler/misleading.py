"""Rejects claims that are well typed and can only mislead."""

from __future__ import annotations

import math

from npm_lang.compiler.plan import Claim
from npm_lang.compiler.problems import Problems
from npm_lang.compiler.terms import Percentage, Term, Type


def reject_misleading(problems: Problems, claim: Claim, model: Term | None) -> None:
    logits = {"logit", "output"} if model and model.op == "huggingface" else {"logit"}
    for configuration in claim.configurations:
        target, settings = configuration.target, configuration.settings
        threshold = settings.get("min_effect") or settings.get("max_effect")
        # `restores` compares with a difference, in which an offset cancels.
        is_share = threshold and isinstance(threshold.value, Percentage)
        is_raw = any(_offset(target, moved) for moved in (logits, {"log_probability"}))
        if threshold and is_share and claim.relation != "restores" and is_raw:
            problems.add(
                "percentage-of-logit",
                f"a percentage of `{target.text}` means nothing, because its zero is arbitrary",
                threshold.span,
                "use an absolute threshold, a difference of logits, `margin` or `probability`",
            )
        must_drop = claim.relation == "necessary_for" or (
            claim.relation == "decreases" and "given" not in settings
        )
        if must_drop and _only_rises(target):
            problems.add(
                "target-only-rises",
                f"`{target.text}` is at its lowest in the unedited run, so it cannot drop",
                target.span,
                f"write `replacing b increases {target.text}`",
            )


def _only_rises(target: Term) -> bool:
    """`kl`, `distance`, and their sums and positive multiples."""
    if target.op == "at":
        return _only_rises(target.arguments[0])
    if target.op in {"+", "*"} or (target.op == "/" and target.arguments[1].is_constant):
        return all(
            side.value > 0 if side.type is Type.NUMBER else _only_rises(side)
            for side in target.arguments
        )
    return target.op in {"kl", "distance"}


def _offset(target: Term, moved: set[str]) -> float:
    """How far the target moves when every term of the `moved` kinds moves by 1."""
    if target.type is not Type.TARGET:
        return 0
    if target.op in moved:
        return 1
    if target.op not in {"at", "index", "negate", "+", "-", "*", "/"}:
        return 0
    left, right = (*(_offset(side, moved) for side in target.arguments), 0)[:2]
    factors = [term.value for term in target.arguments if term.type is Type.NUMBER]
    match target.op:
        case "negate":
            return -left
        case "+" | "-":
            total = left + right if target.op == "+" else left - right
            return 0 if math.isclose(total, 0, abs_tol=1e-9) else total
        case "*" if factors:
            return float((left + right) * factors[0])
        case "/" if factors and factors[0] and not right:
            return float(left / factors[0])
    return left or right
