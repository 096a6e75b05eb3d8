"""Pins a plan in a lock, and says how two versions of a claim differ. Loads no model."""
