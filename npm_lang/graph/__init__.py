"""Turns a plan and a manifest into the runs that they require. Touches no tensor."""
