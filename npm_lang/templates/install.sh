# Installs NPML_SOURCE, without torch, in an environment of its own.
set -euo pipefail
# Away from the branch, and with -I, none of its files can stand in for a module.
cd "$RUNNER_TEMP"
"$PYTHON" -I -m venv --clear npml
npml/bin/python -I -m pip install --quiet --no-deps -- "$NPML_SOURCE"
npml/bin/python -I > npml/requirements.txt <<'PYTHON'
import importlib.metadata, re
for line in importlib.metadata.requires("npm-lang"):
    if not re.search(r"^torch\b|\bextra ==", line):
        print(line)
PYTHON
npml/bin/python -I -m pip install --quiet --no-warn-conflicts -r npml/requirements.txt
