"""Content digests: the first 128 bits of SHA-256, in hexadecimal."""

from __future__ import annotations

import hashlib
from pathlib import Path

import orjson

_LENGTH = 32


def digest_bytes(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:_LENGTH]


def digest(value: object) -> str:
    """The digest of JSON-like data, whatever the order of its keys."""
    options = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS
    return digest_bytes(orjson.dumps(value, option=options))


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]
