"""Reads and derives the rows that a plan names. Knows no model."""
