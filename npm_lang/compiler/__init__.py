"""Turns syntax trees into a typed, canonical plan. Reads no model and no data."""
