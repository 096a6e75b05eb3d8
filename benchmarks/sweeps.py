"""Times two patching sweeps on GPT-2 against hand-tuned code, in one run.

    python benchmarks/sweeps.py [--repeats N]

Loading the model and tokenizer is left out on both sides. The time of `npm_lang.run` includes
compiling, hashing and probing the model, its self-checks, writing fresh evidence and the audit.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import permutations
from pathlib import Path

import torch
from hand_tuned import HandTuned
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

import npm_lang

MODEL = "openai-community/gpt2"
# 14 tokens. The two runs differ in the giver, which is token 9.
PROMPT = "When {a} and {b} went to the store, {giver} gave a drink to"
PAIRS = list(permutations(["John", "Mary", "Tom", "Anna", "James"], 2))[:16]
ROWS = [
    {"a": a, "b": b, "giver": (a, b)[n % 2], "io": (b, a)[n % 2]} for n, (a, b) in enumerate(PAIRS)
]

SCRIPT = """
model gpt2 = huggingface("MODEL", bos: false)
data ioi = table("ioi.csv", input: "PROMPT")
sweep denoise on ioi {
  input <- counterfactual(ioi with (giver: row.io))
  each UNITS <- original
  evaluate: logit(" {io}") - logit(" {giver}")
}
""".replace("MODEL", MODEL).replace("PROMPT", PROMPT)

SWEEPS = {
    "144 heads": ("head(all, all)", HandTuned.heads),
    "12 layers x 14 positions": ("token(residual(all), all)", HandTuned.positions),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the median time is reported")
    repeats = parser.parse_args().repeats
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def ids(texts: list[str]) -> Tensor:
        return torch.tensor(tokenizer(texts)["input_ids"])

    @torch.inference_mode()
    def by_hand(sweep: Callable[[HandTuned], Tensor]) -> Tensor:
        clean = ids([PROMPT.format(**row) for row in ROWS])
        corrupted = ids([PROMPT.format(**row | {"giver": row["io"]}) for row in ROWS])
        answers = ids([" {io} {giver}".format(**row) for row in ROWS])
        return sweep(HandTuned(model, clean, corrupted, answers))

    def by_script(units: str) -> Tensor:
        with tempfile.TemporaryDirectory() as name:
            lines = [",".join(ROWS[0]), *(",".join(row.values()) for row in ROWS)]
            (Path(name) / "ioi.csv").write_text("\n".join(lines))
            (script := Path(name) / "sweep.npm").write_text(SCRIPT.replace("UNITS", units))
            report = npm_lang.run(script, model=model, tokenizer=tokenizer)
        assert not report.notes, report.notes
        return torch.tensor([cell.value for cell in report.results["denoise"].cells.values()])

    # Reads the weights in from disk, which is part of loading.
    with torch.inference_mode():
        model(ids([PROMPT]))
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, median of {repeats}")
    print("| sweep | hand-tuned, s | npm-lang, s | ratio | largest difference |")
    print("|---|---|---|---|---|")
    for title, (units, sweep) in SWEEPS.items():
        runs = [(timed(by_hand, sweep), timed(by_script, units)) for _ in range(repeats)]
        theirs, ours = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
        gap = max(float((hand[1] - script[1]).abs().max()) for hand, script in runs)
        assert gap < 1e-3, f"the numbers differ by {gap}"
        print(f"| {title} | {theirs:.1f} | {ours:.2f} | {theirs / ours:.1f} | {gap:.0e} |")


def timed(function: Callable[..., Tensor], *arguments: object) -> tuple[float, Tensor]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


if __name__ == "__main__":
    main()
