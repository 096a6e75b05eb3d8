from __future__ import annotations

from pathlib import Path

import click

from npm_lang import api
from npm_lang.cli import options, output


@click.command()
@options.script
@options.evidence
@options.output_format
def audit(script: Path, evidence: Path | None, output_format: str) -> None:
    """Derive the standings from stored evidence. Loads no model.

    \b
    npml audit study.npm
    """
    with output.exiting_on_errors(output_format):
        report = api.audit(script, evidence=evidence)
    output.finish_with(report, output_format)
