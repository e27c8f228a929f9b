"""Writes results as JUnit XML: a suite for each simulator, an entry for each case and seed."""

import os
import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from msgengine.tb.runner.result import Result, Verdict

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write(results: list[Result], path: Path) -> None:
    """Replace the file at `path` in one step."""
    root = Element("testsuites", _totals(results), name="msgengine")
    for sim in sorted({result.sim for result in results}):
        entries = [result for result in results if result.sim == sim]
        suite = SubElement(root, "testsuite", _totals(entries), name=sim)
        suite.extend(map(_entry, sorted(entries, key=lambda result: (result.name, result.seed))))
    indent(root)
    draft = path.with_suffix(f".{os.getpid()}.draft")
    ElementTree(root).write(draft, encoding="utf-8", xml_declaration=True)
    draft.replace(path)


def _totals(results: list[Result]) -> dict[str, str]:
    count = Counter(result.verdict for result in results)
    return {
        "tests": str(len(results)),
        "failures": str(count[Verdict.FAIL]),
        "errors": str(count[Verdict.ERROR]),
        "skipped": str(count[Verdict.SKIP]),
        "time": f"{sum(result.wall_s for result in results):.3f}",
    }


def _entry(result: Result) -> Element:
    entry = Element(
        "testcase",
        classname=_clean(result.name.partition(".")[0]),
        name=_clean(f"{result.name} [{result.sim}, seed {result.seed}]"),
        time=f"{result.wall_s:.3f}",
    )
    values = {
        "case": result.name,
        "simulator": result.sim,
        "seed": result.seed,
        "cycle": result.cycle,
        "shrunk": "true" if result.shrunk else None,
        "repeat": result.repeat,
        "waves": result.waves,
        **{f"figure.{name}": value for name, value in result.figures.items()},
    }
    properties = SubElement(entry, "properties")
    for name, value in values.items():
        if value is not None:
            SubElement(properties, "property", name=name, value=_clean(str(value)))
    if result.verdict is not Verdict.PASS:
        verdict = SubElement(entry, result.verdict.value, message=_clean(result.headline))
        if result.bad:
            verdict.text = _clean(f"{result.message}\nRepeat: {result.repeat}\n\n{result.details}")
    return entry


def _clean(text: str) -> str:
    return _NOT_XML.sub("?", text)
