"""Datasets in forms that other programs read."""

import glob
import json
from pathlib import Path
from typing import Any

import xarray as xr
from PIL import Image

from jastrow import datasets
from jastrow.delimited import write_csv
from jastrow.errors import JastrowError
from jastrow.files import hash_file, slugs
from jastrow.images import stream
from jastrow.options import listed
from jastrow.scratch import progress
from jastrow.stamps import provenance
from jastrow.store import load, save


def refuse_to_replace_raw(out: Path, dataset: xr.Dataset) -> None:
    """A dataset keeps only part of the files that it was read from, so none of them may be written over."""
    if out.is_file() and _was_read(out, provenance(dataset)):
        raise JastrowError(f"{out} was read to make the input, and would be overwritten. Choose another output.")


def _was_read(path: Path, facts: dict[str, Any]) -> bool:
    """It has the bytes of a file that was read or, since such files grow, the name and place of one."""
    sources = json.dumps(facts.get("sources", []))
    if hash_file(path) in sources or any(_was_read(path, part) for part in facts.get("parts", [])):
        return True
    if json.dumps(path.name)[1:] not in sources:
        return False
    options = [str(value) for option in facts.get("options", {}).values() for value in listed(option)]
    named = [*options, *(found for pattern in options for found in glob.iglob(pattern, recursive=True))]
    return path.resolve() in {Path(name).resolve() for name in named}


def export(source: Path, out: Path) -> None:
    """Write CSV or, for stimuli and a folder, one PNG each with `stimuli.csv`, which `folder` reads back."""
    dataset = load(source)
    if out.suffix.lower() == ".csv":
        refuse_to_replace_raw(out, dataset)
        save(dataset, out)
        return
    if datasets.kind_of(dataset) != "stimuli":
        raise JastrowError(f"{source} holds {datasets.kind_of(dataset)}, not images. End the output's name in .csv.")
    if out.exists() and any(out.iterdir()):
        raise JastrowError(f"{out} is not empty. Choose a new folder.")
    out.mkdir(parents=True, exist_ok=True)
    table = datasets.factors(dataset).reset_index().drop(columns="file", errors="ignore")
    table.insert(0, "file", [f"{slug}.png" for slug in slugs(table["stimulus"])])
    images = (image for batch in stream(dataset) for image in batch)
    for name, image in progress(zip(table["file"], images, strict=True), "export", len(table)):
        Image.fromarray(image).save(out / name)
    write_csv(table, out / "stimuli.csv")
