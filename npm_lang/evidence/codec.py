"""The one converter between evidence classes and JSON."""

from __future__ import annotations

import base64
from typing import Any, TypeVar

import numpy as np
import orjson
from cattrs import Converter

from npm_lang.evidence.records import Array

FORMAT = 1

# Past this many numbers an activation is no longer for reading, and is stored as its bytes.
_READABLE_TENSOR = 1024

T = TypeVar("T")


def _from_array(array: Array) -> dict[str, Any]:
    header = {"dtype": array.dtype.name, "shape": array.shape}
    flat = np.ascontiguousarray(array).reshape(-1)
    if array.ndim > 2 and array.size > _READABLE_TENSOR:
        return header | {"bytes": base64.b64encode(flat.data).decode()}
    if np.isfinite(flat).all():
        return header | {"data": flat}
    # orjson would write NaN and infinity as null.
    return header | {"data": [x if np.isfinite(x) else str(x) for x in flat]}


def _to_array(written: dict[str, Any], _: object) -> Array:
    dtype = {"float32": np.float32, "float64": np.float64}[written["dtype"]]
    if "bytes" in written:
        flat: Array = np.frombuffer(base64.b64decode(written["bytes"]), dtype)
    else:
        flat = np.array(written["data"], dtype)
    return flat.reshape(written["shape"])


_converter = Converter(omit_if_default=True, forbid_extra_keys=True)
_converter.register_unstructure_hook_func(lambda kind: kind == Array, _from_array)
_converter.register_structure_hook_func(lambda kind: kind == Array, _to_array)


def to_json(value: object) -> dict[str, Any]:
    """The data as a reader will parse it, so that writer and reader take the same digest."""
    content = {"format": FORMAT, **_converter.unstructure(value)}
    parsed: dict[str, Any] = orjson.loads(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY))
    return parsed


def from_json(content: dict[str, Any], kind: type[T]) -> T:
    return _converter.structure({k: v for k, v in content.items() if k != "format"}, kind)
