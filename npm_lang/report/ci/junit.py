"""Renders results as JUnit XML: a suite for each file, and a case for each result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from npm_lang.report.ci.results import Result
from npm_lang.report.text import printable

# These qualify a claim's standing, so they go in its case and do not count as tests.
_REMARKS = ("finding", "history")


def render(results: Sequence[Result], verb: str) -> str:
    by_file: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        by_file[printable(result.place.path) if result.place else "npml"].append(result)
    root = Element("testsuites", name=f"npml {verb}")
    root.extend([_suite(name, inside) for name, inside in by_file.items()])
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(name: str, results: list[Result]) -> Element:
    suite = Element("testsuite", name=name)
    outputs: dict[str, Element] = {}
    for result in results:
        if result.kind in _REMARKS and result.subject in outputs:
            output = outputs[result.subject]
            output.text = f"{output.text}\n{result.sentence}"
            continue
        case = _case(result, name)
        suite.append(case)
        output = SubElement(case, "system-out")
        output.text = result.sentence
        if result.kind == "standing":
            outputs[result.subject] = output
    _count(suite)
    return suite


def _case(result: Result, file: str) -> Element:
    # A claim keeps its name when its standing changes, so that a viewer can follow it.
    is_named = result.subject and result.kind != "change"
    name = result.subject if is_named else f"{result.title}: {result.message}"
    case = Element("testcase", name=name, classname=file)
    if result.place:
        case.set("file", file)
        case.set("line", str(result.place.line or 1))
    if result.level == "error":
        SubElement(case, "failure", type=result.code, message=result.sentence)
    elif result.level == "warning":  # neither a failure of the command nor a pass
        SubElement(case, "skipped", message=result.sentence)
    return case


def _count(parent: Element) -> None:
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in tags.items():
        parent.set(attribute, str(sum(1 for _ in parent.iter(tag))))
