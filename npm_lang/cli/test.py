from __future__ import annotations

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from npm_lang import api
from npm_lang.cli import options, output
from npm_lang.diagnostics import NpmError
from npm_lang.report import as_json


@click.command()
@options.scripts
@options.output_format
@options.engine
def test(paths: tuple[Path, ...], output_format: str, **engine: Any) -> None:
    """Run scripts on scratch evidence, and check their expectations.

    It also lists each clause of the scripts' own rules that no claim or scenario made fire.

    \b
    npml test specs/
    """
    from npm_lang.auditing.coverage import idle_clauses
    from npm_lang.auditing.results import Report
    from npm_lang.report.summary import idle_rules

    results: dict[str, object] = {}
    statuses = []
    with output.exiting_on_errors(output_format):
        for script in options.scripts_in(paths):
            status, results[str(script)] = _test(script, engine, is_quiet=output_format == "json")
            statuses.append(status)
    passed, idle = (
        statuses.count(0),
        idle_clauses(r for r in results.values() if isinstance(r, Report)),
    )
    if output_format == "json":
        click.echo(
            as_json.render(
                {
                    "passed": not any(statuses),
                    "scripts": results,
                    "never_fired": [origin.span for origin in idle],
                }
            )
        )
    else:
        output.print_parts(idle_rules(idle))
        click.echo(f"{passed} passed, {len(statuses) - passed} failed")
    sys.exit(max(statuses))


def _test(script: Path, engine: dict[str, Any], *, is_quiet: bool) -> tuple[int, object]:
    from npm_lang.report.summary import test_error, test_outcome

    try:
        with TemporaryDirectory() as scratch, output.progress_bar() as progress:
            report = api.run(script, evidence=scratch, progress=progress, **engine)
    except NpmError as failure:
        output.print_diagnostics(failure.diagnostics)
        output.print_parts(() if is_quiet else [test_error(script)])
        return output.status_of(failure), {"diagnostics": failure.diagnostics}
    output.print_diagnostics(report.warnings)
    output.print_parts(() if is_quiet else test_outcome(report))
    return (0 if report.passed else output.EXPECTATION_FAILED), report
