from __future__ import annotations

import sys
from pathlib import Path

import click

from npm_lang import api
from npm_lang.cli import options, output
from npm_lang.diagnostics import counted
from npm_lang.report import as_json


@click.command()
@options.scripts
@options.output_format
def check(paths: tuple[Path, ...], output_format: str) -> None:
    """Report every error in scripts and their data. Loads no model.

    \b
    npml check study.npm
    """
    scripts = options.scripts_in(paths)
    found = list(dict.fromkeys(problem for script in scripts for problem in api.check(script)))
    errors = sum(problem.severity == "error" for problem in found)
    if output_format == "json":
        click.echo(as_json.render({"diagnostics": found}))
    else:
        output.print_diagnostics(found)
        click.echo(f"{counted(errors, 'error')} in {counted(len(scripts), 'script')}")
    sys.exit(output.BAD_INPUT if errors else 0)
