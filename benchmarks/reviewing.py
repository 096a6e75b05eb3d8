"""Times what a reviewer runs, each as a whole process, and weighs the evidence that is committed.

python benchmarks/reviewing.py [--repeats N]
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import npm_lang

NAME_MOVERS = Path(__file__).parent.parent / "specs" / "name_movers.npm"

LARGE = """
model net = sequential(wide: linear(8, 128), hidden: relu, out: linear(128, 1)) with (seed: 0)
data points = synthetic(count: 10000, seed: 0, x: normal(size: 8), input: row.x)
breakpoint units = neuron(module("hidden"), all)

claim first "The first four units raise the output." {
  replacing neuron(module("hidden"), 0..3) decreases output[0]
  scope: SCOPE
  primary: replacement = zero,
    min_effect = 0.01,
    control = random_units(from: units, draws: 100, seed: 0, alpha: 5%)
}
"""
SCOPES = ("finite_sample(points)", "population(points, confidence: 95%)", "instance(points)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="the median time is reported")
    repeats = parser.parse_args().repeats

    def seconds(*arguments: object) -> float:
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def report(title: str, *arguments: object) -> None:
        taken = seconds("-m", "npm_lang", *arguments)
        print(f"| {title} | {taken:.2f} | {taken / torch_import:.2f} |")

    torch_import = seconds("-c", "import torch")
    print(f"median of {repeats}; importing torch takes {torch_import:.2f} s")
    print("| command | seconds | over importing torch |\n|---|---|---|")
    report("`check`, the name movers", "check", NAME_MOVERS)
    with tempfile.TemporaryDirectory() as name:
        evidence, script = Path(name) / "movers", Path(name) / "large.npm"
        npm_lang.run(NAME_MOVERS, evidence=evidence)
        report("`audit`, the name movers", "audit", NAME_MOVERS, "--evidence", evidence)
        for scope in SCOPES:
            script.write_text(LARGE.replace("SCOPE", scope))
            npm_lang.run(script)
            report(f"`audit`, 10,000 rows, 100 draws, `{scope.partition('(')[0]}`", "audit", script)
        size = sum(path.stat().st_size for path in evidence.rglob("*.json"))
    print(f"the name movers' evidence takes {size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
