"""Optimisation passes. Each is exact up to float rounding."""
