"""Computes only what an edit changes.

The reference run is recorded as a tape of torch operations. A variant replays the operations that
lie between its edits and its target, on the cells (a row's token, or a row) that differ from the
reference and that the target depends on.
"""
