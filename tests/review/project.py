"""A small study in a real git repository, and the means to tamper with it."""

import json
import subprocess

import numpy as np
from safetensors.numpy import save_file

import npm_lang
from npm_lang.api.reviewing import Study
from npm_lang.auditing.rederivation import condensed
from npm_lang.evidence.digests import digest

# y = 3a + b with a = b, so zeroing unit 0 loses 75% in each row, and zeroing unit 1 loses 25%.
# The mean of y is 10.
SCRIPT = """\
use "team.npm"

model adder = sequential(hidden: identity(), out: linear([[3, 1]]))
data points = table("points.csv", input: [row.a, row.b])
define unit(i) = neuron(module("hidden"), i)

claim first "Unit 0 is necessary." {
  unit(0) necessary_for output[0]
  scope: finite_sample(points)
  primary: replacement = zero, min_effect = bar
  stress_test: replacement = constant(-1)
}
"""
SECOND = """
claim second "Unit 1 is necessary." {
  unit(1) necessary_for output[0]
  scope: finite_sample(points)
  primary: replacement = zero, min_effect = 40%
}
"""
TEAM = """\
let bar = 50%

rule enough_rows "A claim needs three rows." {
  finding(Claim, "too_few_rows", "blocking") if rows(Claim, N) and N < 3
}
"""
POINTS = "a,b\n1,1\n2,2\n3,3\n4,4\n"


def git(folder, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    command = ["git", *identity, "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def codes(claim):
    return {finding.code for finding in claim.findings}


class Project:
    def __init__(self, root):
        self.root, self.folder = root, root / "studies"
        self.script = self.folder / "study.npm"
        self.lock = self.folder / "study.npm.lock"
        self.evidence = self.folder / "study.evidence"

    def create(self):
        self.folder.mkdir(parents=True)
        git(self.root, "init", "-q", "-b", "main")
        self.script.write_text(SCRIPT)
        (self.folder / "team.npm").write_text(TEAM)
        (self.folder / "points.csv").write_text(POINTS)
        return self

    def edit(self, old, new, name="study.npm"):
        path = self.folder / name
        text = path.read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new), encoding="utf-8")

    def append(self, text):
        self.script.write_text(self.script.read_text() + text)

    def save_weights(self, weights):
        tensors = {"out.weight": np.array([weights], "f4"), "out.bias": np.zeros(1, "f4")}
        save_file(tensors, self.folder / "weights.safetensors")

    def merge(self):
        git(self.root, "add", "-A")
        git(self.root, "commit", "-q", "-m", "Change")
        return git(self.root, "rev-parse", "HEAD")

    def register(self, amend=None, **options):
        return npm_lang.register(self.script, amend=amend, **options)

    def run(self, **options):
        return npm_lang.run(self.script, **options)

    def audit(self, **options):
        return npm_lang.audit(self.script, **options)

    def failures(self, against="main", **options):
        found = npm_lang.verify(self.script, against=against, **options).failures
        return "\n".join(f"{failure.code}: {failure.message}" for failure in found)

    def changes(self):
        """From `main` to the working tree."""
        found = npm_lang.diff("main", self.root).differences
        return [(d.name, change.text, change.direction) for d in found for change in d.changes]

    def subject_record(self):
        """That of the first claim's primary."""
        study = Study.open(self.script, None)
        value = study.stored_graph().tests["first.primary"].arm.value
        (reading,) = study.store.readings(value.key, value.cell)
        return study.store.record_path(reading.record_id)

    def forge_subject(self, change):
        """Edits the record, names it by its new content, and writes a report to match."""
        path = self.subject_record()
        content = json.loads(path.read_text())
        change(content, *content["cells"].values())
        path.unlink()
        path.with_stem(digest(content)).write_text(json.dumps(content))
        self.forge_report()

    def forge_report(self):
        study = Study.open(self.script, None)
        found = study.audit(study.stored_graph())
        study.store.save_report(condensed(found, study.history, study.store))


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
