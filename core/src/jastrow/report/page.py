"""Arranges the steps' sections into one self-contained HTML file."""

import base64
import json
import logging
import os
import re
import shutil
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from jastrow.cache import Cache
from jastrow.datasets import trials
from jastrow.errors import explain, is_disk_full
from jastrow.execution import Outcome
from jastrow.files import atomic, slugs
from jastrow.report.sections import section
from jastrow.store import load
from jastrow.study import Study

log = logging.getLogger("jastrow")


def write_report(study: Study, outcomes: dict[str, Outcome], cache: Cache) -> Path:
    log.info("report: writing")
    groups, sections, files = _groups(outcomes), list[dict[str, Any]](), dict[str, Path]()
    order = list(dict.fromkeys([*study.lead, *study.steps]))
    for name, slug in zip(order, slugs(name.replace(".", "-", 1) for name in order), strict=True):
        step, outcome = study.steps[name], outcomes[name]
        content: dict[str, Any] = {"blocks": [], "methods": "", "provenance": {}}
        try:
            if outcome.ref:
                folder, content = section(outcome, cache.folder / "report", groups)
                files |= _attach(content["blocks"], folder, slug)
            elif cache.outputs[name].exists():
                outcome.notes.append(f"{cache.outputs[name].relative_to(cache.out)} is left from an earlier run.")
        except Exception as error:
            if is_disk_full(error) or os.environ.get("JASTROW_DEBUG"):
                raise
            outcome.failures.append(f"Its part of the report failed. {explain(error)}")
        title = step.title or f"{step.section.capitalize()}: {step.name}"
        sections.append(content | {"id": name, "slug": slug, "title": title, "outcome": outcome})
    versions = {k: v for part in sections for k, v in part["provenance"].get("versions", {}).items()}
    methods = dict.fromkeys(part["methods"] for name in study.steps for part in sections if part["id"] == name)
    environment = jinja2.Environment(loader=jinja2.PackageLoader("jastrow"), autoescape=True, trim_blocks=True)
    environment.filters["prose"] = lambda text: Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
    page = environment.get_template("report.html").render(
        study=study, sections=sections, versions=versions, methods=methods
    )
    path = cache.out / "report.html"
    _publish(files, cache)
    if path.exists() and any(o.failures for o in outcomes.values()) and 'id="failed"' not in path.read_text("utf-8"):
        shutil.copyfile(path, cache.out / "report-before-failure.html")
    with atomic(path) as temporary:
        temporary.write_text(page, "utf-8")
    return path


def _groups(outcomes: dict[str, Outcome]) -> tuple[list[str], list[str]]:
    """The groups of people and the networks, in the study's order, which fixes their colours."""
    found: dict[str, bool] = {}
    for name, outcome in outcomes.items():
        if name.startswith("observers.") and outcome.ref and outcome.ref.path:
            found |= dict(trials(load(outcome.ref.path))[["group", "human"]].drop_duplicates().to_numpy())
    return [group for group in found if found[group]], [group for group in found if not found[group]]


def _attach(blocks: list[dict[str, Any]], folder: Path, slug: str) -> dict[str, Path]:
    """Embed each figure, and name the files that go beside the report."""
    files: dict[str, Path] = {}
    for block in blocks:
        kind = "figure" if "figure" in block else "table" if "table" in block else ""
        suffixes = {"figure": ["svg", "pdf"], "table": ["csv"], "": []}[kind]
        block["files"] = {suffix: f"{kind}s/{slug}-{block[kind]}.{suffix}" for suffix in suffixes}
        files |= {target: folder / f"{block[kind]}.{suffix}" for suffix, target in block["files"].items()}
        if kind == "figure":
            block["data"] = base64.b64encode((folder / f"{block[kind]}.svg").read_bytes()).decode()
    return files


def _publish(files: dict[str, Path], cache: Cache) -> None:
    """Copy figures and tables out, and remove those of an earlier report, which would pass for current."""
    manifest = cache.folder / "published.json"
    for target, source in files.items():
        with atomic(cache.out / target) as temporary:
            shutil.copyfile(source, temporary)
    try:
        before = set(json.loads(manifest.read_text("utf-8")))
    except (FileNotFoundError, ValueError):
        before = set()
    for stale in before - set(files):
        (cache.out / stale).unlink(missing_ok=True)
    with atomic(manifest) as temporary:
        temporary.write_text(json.dumps(list(files)), "utf-8")
