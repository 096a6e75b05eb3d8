"""Runs the shell steps of a workflow or composite action, as GitHub's runner does."""

import os
import re
import subprocess
import sys

from attrs import frozen


@frozen
class Job:
    status: int
    log: str
    summary: str

    @property
    def commands(self):
        """The lines of the log that the runner would obey."""
        obeyed = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", self.log)
        return "\n".join(line for line in obeyed.splitlines() if re.search(r"^\s*::|##\[", line))


def run_steps(steps, workspace, temp, context, environment):
    """Steps that use another action are passed over."""
    context = {"steps.python.outputs.python-path": sys.executable} | context
    summary, log, status = temp / "summary.md", "", 0
    summary.write_text("")
    runner = os.environ | {"RUNNER_TEMP": temp, "GITHUB_STEP_SUMMARY": summary}
    for step in steps:
        if "run" in step and status == 0:
            own = {
                name: re.sub(r"\$\{\{ (.*?) \}\}", lambda match: context[match[1]], str(value))
                for name, value in (environment | step.get("env", {})).items()
            }
            (temp / "step.sh").write_text(step["run"])
            command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", temp / "step.sh"]
            done = subprocess.run(
                command, cwd=workspace, env=runner | own, capture_output=True, encoding="utf-8"
            )
            log, status = log + done.stdout + done.stderr, done.returncode
    return Job(status, log, summary.read_text(encoding="utf-8"))


def pip_with_only(wheels):
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels.as_uri(), "PIP_COMPILE": "0"}


def plant_traps(folder):
    """Returns the file that appears if any of them runs."""
    sprung = folder.parent / f"{folder.name}.sprung"
    modules = ["torch", "numpy", "click", "pip", "venv", "re", "sitecustomize", "setup"]
    for name in [*modules, "npm_lang/__init__", "npm_lang/__main__"]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.py").write_text(f"open({str(sprung)!r}, 'w')\n")
    (folder / "pip.conf").write_text("[global]\nrequire-hashes = true\n")
    return sprung
