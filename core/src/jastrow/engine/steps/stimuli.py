"""A stimuli step: each image has a key of its own, and is drawn only once."""

import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from jastrow.base import scratch
from jastrow.base.errors import JastrowError
from jastrow.base.estimates import Whole, part_of
from jastrow.base.files import hash_value
from jastrow.data.originals import table_marks
from jastrow.data.schema import check_size
from jastrow.data.stamps import gather, stamp
from jastrow.data.store import load, save, save_stimuli
from jastrow.engine import places, released
from jastrow.engine.cache import Record
from jastrow.engine.drawing import design_of, labels_of, render, whole_of
from jastrow.engine.guard import protect_answered
from jastrow.engine.keys import SOURCES, digest, hash_code, recipe_of, settings
from jastrow.engine.places import Place
from jastrow.engine.plans import Context, Outcome, Plan
from jastrow.engine.study import Step
from jastrow.engine.tasks import Task, opened, require_same
from jastrow.interfaces.component import origin


@dataclass(kw_only=True)
class Render(Task):
    rows: pd.DataFrame
    keys: list[str]
    whole: Whole

    def work(self) -> None:
        if self.component.costly:
            require_same(self.component, self.recipe[SOURCES])
        with part_of(self.whole):
            pixels = render(opened(self.component), self.rows)
        places.write_shard(self.out, self.keys, self.code, pixels)


def plans(step: Step, context: Context, outcome: Outcome) -> Iterator[Plan]:
    yield (drawing := Drawing(step, context, outcome.component))
    if not (context.is_dry or outcome.component.costly):
        # The step's file now holds these images.
        shutil.rmtree(drawing.shards, ignore_errors=True)


class Drawing:
    def __init__(self, step: Step, context: Context, stimulus: Any) -> None:
        self.step, self.context, self.stimulus = step.id, context, stimulus
        self.recipe = recipe_of(stimulus, context.study.base, stimulus.design_only)
        self.code = hash_code(type(stimulus))
        self.design = design_of(opened(stimulus)) if step.design is None else step.design
        self.places: dict[str, Place] = {}
        decisive = self.recipe | {"code": "" if stimulus.costly else self.code}
        self.shards, self.keys = self._filed_under(decisive)
        self.folders, self.aliases = [self.shards], dict[str, str]()
        if stimulus.costly:
            former_shards, former_keys = self._filed_under(released.recipe(stimulus, decisive))
            self.folders.append(former_shards)
            self.aliases = dict(zip(former_keys, self.keys, strict=True))
        depends = decisive | settings(stimulus, context.study.base) | {"design": self.design.to_csv()}
        self.parts = {name: hash_value(value) for name, value in depends.items()}

    def _filed_under(self, recipe: dict[str, Any]) -> tuple[Path, list[str]]:
        """The folder for shards, and each image's key."""
        shared = hash_value(recipe)
        keys = [hash_value([shared, row]) for row in self.design.to_dict("records")]
        return self.context.cache.folder / "images" / shared, keys

    def _add(self, found: dict[str, Place]) -> None:
        self.places |= {self.aliases.get(key, key): place for key, place in found.items()}

    def uses(self) -> dict[Path, bool]:
        return dict.fromkeys(self.folders, self.stimulus.costly)

    def version(self) -> str:
        return hash_value(self.keys)

    def discard(self) -> None:
        """Steps that differ only in their designs share a folder, and the others' shards stay."""
        own = {*self.keys, *self.aliases}
        for shard in self._shard_files():
            if not own.isdisjoint(places.in_shard(shard)):
                shard.unlink()

    def _shard_files(self) -> list[Path]:
        return [shard for folder in self.folders for shard in sorted(folder.glob("*.npz"))]

    def todo(self, before: Record | None) -> list[Render]:
        for shard in self._shard_files():
            self._add(places.in_shard(shard))
        if before is not None:
            self._reuse_file(before)
        missing, size = self._missing(), self.stimulus.batch_size()
        return [
            self._task(missing[start : start + size], whole_of(self.step, len(missing), size, start))
            for start in range(0, len(missing), size)
        ]

    def _reuse_file(self, before: Record) -> None:
        """The images in the step's own file win over those in shards."""
        path = self.context.cache.outputs[self.step]
        if self.context.cache.is_intact(before):
            self._add({key: Place(path, i, code) for i, (key, code) in enumerate(before.pieces.items())})
        elif self.stimulus.costly and path.exists():
            self._salvage(path)
        if self.stimulus.costly:
            protect_answered(self.context, self.step, self._replaced(path))

    def _missing(self) -> list[int]:
        return [row for row, key in enumerate(self.keys) if key not in self.places]

    def _salvage(self, path: Path) -> None:
        """Reuse the images of a costly file whose record is gone or does not fit."""
        try:
            self._add(places.in_costly_file(path))
        except JastrowError:
            if self._missing():
                redo = self.context.redo_flag(self.step)
                raise JastrowError(f"{path} is damaged. Restore it, or draw it again with {redo}.") from None

    def _replaced(self, path: Path) -> set[str]:
        """The ids that would now get another image than the file has, drawn anew or left from another recipe."""
        undrawn = set(self.design["stimulus"].iloc[self._missing()])
        try:
            drawn = {name: self.aliases.get(key, key) for name, (key, _) in places.drawn_in(path).items()}
        except JastrowError:
            return undrawn
        planned = dict(zip(self.design["stimulus"], self.keys, strict=True))
        return {name for name in drawn.keys() & planned if name in undrawn or drawn[name] not in ("", planned[name])}

    def _task(self, rows: list[int], whole: Whole) -> Render:
        keys = [self.keys[row] for row in rows]
        out = self.shards / f"{hash_value(keys)}.npz"
        return Render(
            component=self.stimulus,
            recipe=self.recipe,
            code=self.code,
            out=out,
            rows=self.design.iloc[rows],
            keys=keys,
            whole=whole,
        )

    def describe(self, todo: Sequence[Task]) -> str:
        return f"{len(self._missing())} of {len(self.keys)} images" if todo else "from cached images"

    def receive(self, task: Render, failure: str) -> None:
        if failure:
            raise JastrowError(failure)
        if not self.places:
            check_size((len(self.keys), *places.shard_pixels(task.out).shape[1:]))
        self._add({key: Place(task.out, i, task.code) for i, key in enumerate(task.keys)})

    def write(self, path: Path) -> Record:
        scratch.held.clear()
        found = [self.places[key] for key in self.keys]
        shape = next(places.batches(found[:1], 1)).shape[1:]
        check_size((len(found), *shape))
        labels = stamp(labels_of(self.design), **origin(self.stimulus, self.context.study.base))
        labels = gather(stamp(labels, sources=self.recipe[SOURCES]), "read", table_marks(self.stimulus.input_files()))
        pieces = {key: place.code for key, place in zip(self.keys, found, strict=True)}
        if self.stimulus.costly:
            labels.attrs["drawn"] = json.dumps(dict(zip(self.design["stimulus"], pieces.items(), strict=True)))
        hashes = save_stimuli(labels, shape, places.batches(found, self.stimulus.batch_size()), path)
        if notices := list(opened(self.stimulus).notices(load(path))):
            save(gather(load(path), "notices", notices), path)
        return Record(self.step, self.parts, self.version(), digest(labels, hashes), notices, pieces)

    def flags(self, record: Record) -> list[str]:
        if set(record.pieces.values()) == {self.code}:
            return []
        redo = self.context.redo_flag(self.step)
        return [f"Its images were drawn by earlier code, and were kept. {redo} draws them again."]
