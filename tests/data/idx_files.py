"""Writes IDX files by the format's description."""

import struct

CODES = {"B": 0x08, "b": 0x09, "h": 0x0B, "i": 0x0C, "f": 0x0D, "d": 0x0E}


def idx_bytes(shape, numbers, kind="B"):
    header = struct.pack(f">2xBB{len(shape)}I", CODES[kind], len(shape), *shape)
    return header + struct.pack(f">{len(numbers)}{kind}", *numbers)
