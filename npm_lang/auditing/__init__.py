"""Turns records into facts, and lets the rules derive standings. Runs no model."""
