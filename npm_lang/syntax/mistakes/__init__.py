"""The wording of syntax errors. Nothing here decides what parses."""
