"""Runs a schedule on the model, and yields records. Decides no outcome."""
