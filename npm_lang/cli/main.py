"""The `npml` command."""

from __future__ import annotations

import io
import sys

import click

from npm_lang.cli import audit, check, plan, run, sites, test, why


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="npm-lang")
def main() -> None:
    """Neural Path Machine: state claims about a neural network, and test them.

    \b
    Exit status:
      0  done; a contradicted claim is a result
      1  an expectation failed
      2  bad script, data or usage
      3  the run failed
    """
    # A pipe's encoding may lack a character of a statement, which must not cost the report.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


for command in (check.check, plan.plan, run.run, test.test, audit.audit, why.why, sites.sites):
    main.add_command(command)
