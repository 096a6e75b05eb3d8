"""Groups the attributions that differ only in the units that they add up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from npm_lang.graph.nodes import Measurement


def share_gradients(measurements: Iterable[Measurement]) -> list[list[Measurement]]:
    families: dict[object, list[Measurement]] = defaultdict(list)
    for measurement in measurements:
        if measurement.attribution is not None:
            key, method = measurement.key, measurement.attribution.method
            # These two write their baseline into just their own units.
            own = measurement.cell if method.op in {"magnitude", "attribution_patching"} else ""
            from_baseline = key.edits.removeprefix(measurement.attribution.statistic)
            families[key.model, key.rows, measurement.target, from_baseline, own].append(
                measurement
            )
    return list(families.values())
