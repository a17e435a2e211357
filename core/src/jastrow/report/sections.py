"""Turns one step's report blocks into files, which are cached like any other result."""

import json
import math
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jastrow.cache import peek
from jastrow.delimited import write_csv
from jastrow.execution import Outcome
from jastrow.files import atomic, hash_file, slugs
from jastrow.keys import hash_code, hash_value
from jastrow.report.blocks import Block, FigureBlock, TextBlock
from jastrow.store import load
from jastrow.tasks import opened

ROWS_SHOWN = 200


def section(outcome: Outcome, cache: Path, groups: tuple[list[str], list[str]]) -> tuple[Path, dict[str, Any]]:
    """The folder with a step's figures and tables, and its blocks and methods as JSON values."""
    assert outcome.ref and outcome.ref.path
    component = outcome.component
    inputs = [getattr(component, key) for key in component.input_kinds()]
    made = peek(outcome.ref.path)
    folder = cache / hash_value([outcome.ref, outcome.training, made, inputs, hash_code(component.__class__), groups])
    index = folder / "section.json"
    if not _is_whole(index):
        from jastrow.report.figures import styled

        shutil.rmtree(folder, ignore_errors=True)
        component, result = opened(component), load(outcome.ref.path)
        with styled(*groups):
            training = outcome.training and outcome.training.path
            blocks = [*(component.report_training(load(training)) if training else ()), *component.report(result)]
            content = {"blocks": list(_store(blocks, folder)), "methods": component.methods(result), "provenance": made}
        content["files"] = _hashes(index)
        with atomic(index) as temporary:
            temporary.write_text(json.dumps(content), "utf-8")
    return folder, json.loads(index.read_text("utf-8"))


def _hashes(index: Path) -> dict[str, str]:
    return {path.name: hash_file(path) for path in index.parent.iterdir() if path != index}


def _is_whole(index: Path) -> bool:
    try:
        return bool(json.loads(index.read_text("utf-8")).get("files") == _hashes(index))
    except (FileNotFoundError, ValueError):
        return False


def _store(blocks: list[Block], folder: Path) -> Iterable[dict[str, Any]]:
    folder.mkdir(parents=True)
    for block, name in zip(blocks, slugs(getattr(block, "name", "text") for block in blocks), strict=True):
        if isinstance(block, TextBlock):
            yield {"text": block.text, "strong": block.strong}
        elif isinstance(block, FigureBlock):
            block.figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
            block.figure.set_layout_engine("none")
            block.figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
            yield {"figure": name, "caption": block.caption}
        else:
            write_csv(block.frame, folder / f"{name}.csv")
            yield {
                "table": name,
                "caption": block.caption,
                "columns": [str(column) for column in block.frame.columns],
                "rows": [[shown(cell) for cell in row] for row in block.frame[:ROWS_SHOWN].itertuples(index=False)],
                "length": len(block.frame),
            }


def shown(cell: Any) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.0f}" if abs(cell) >= 1e4 else f"{cell:.4g}"
    return str(cell)
