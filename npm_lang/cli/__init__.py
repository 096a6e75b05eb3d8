"""The `npml` command: one file per verb."""
