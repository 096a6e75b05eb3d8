from __future__ import annotations

from pathlib import Path

import click

from npm_lang import api
from npm_lang.cli import options, output
from npm_lang.compiler.predicates import STANDINGS


@click.command()
@options.script
@options.evidence_folders
@click.option(
    "--require",
    type=click.Choice(STANDINGS),
    multiple=True,
    help="Exit with 1 unless every claim has this standing, or one of these if repeated.",
)
@options.output_format
def audit(
    script: Path, evidence: tuple[Path, ...], require: tuple[str, ...], output_format: str
) -> None:
    """Derive the standings from stored evidence. Loads no model.

    \b
    npml audit study.npm --require supported
    """
    with output.exiting_on_errors(output_format):
        report = api.audit(script, evidence=evidence)
    output.finish_with(report, output_format, require)
