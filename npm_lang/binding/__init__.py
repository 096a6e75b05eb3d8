"""Loads the model, and describes it and its view of the rows in a manifest."""
