"""Prints results in the formats that CI reads, which are imported only when asked for."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

import click

from npm_lang.diagnostics import counted

if TYPE_CHECKING:
    from npm_lang.report.ci.results import Result

FORMATS = ("github", "sarif", "junit", "markdown")


def print_results(results: Iterable[Result], output_format: str) -> None:
    """No user's text goes to standard error, where a CI runner looks for commands too."""
    # Scripts that share a file or a repository share its faults.
    found = list(dict.fromkeys(results))
    render = import_module(f"npm_lang.report.ci.{output_format}").render
    click.echo(render(found, click.get_current_context().command.name).encode(), nl=False)
    if errors := sum(result.level == "error" for result in found):
        click.echo(f"{counted(errors, 'error')}; see the {output_format} output", err=True)
