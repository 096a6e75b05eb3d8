"""Renders results for people and programs. Computes none."""
