"""Stimuli made from a user's own image files."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

import jastrow
from jastrow import FilePath, JastrowError, Many, kit

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import xarray as xr

Side = Annotated[int, Field(ge=1, le=jastrow.limits.IMAGE_SIDE)]


class Folder(jastrow.Stimulus):
    """Your own images, with factors from their file names or from a table.

    Grey becomes RGB, 16 bits are scaled to 8, and transparency is laid over `background`. Smaller images are
    centred on the largest one's size. Nothing is cropped or squeezed.
    """

    name: ClassVar[str] = "folder"
    design_only: ClassVar[tuple[str, ...]] = ("path", "glob", "pattern", "table", "file_column", "decimal", "encoding")

    path: FilePath
    """The folder. Its subfolders are searched too."""
    glob: str = "*"
    """Take only the files whose names fit this wildcard."""
    pattern: re.Pattern[str] | None = None
    """A regular expression that every file's path within the folder must contain. Named groups become factors."""
    table: FilePath | None = None
    """A CSV file with one row for each image to take. Its other columns become factors."""
    file_column: str = "file"
    """The table's column of file names."""
    decimal: Annotated[str, Field(pattern="^[.,]$")] | None = None
    """The table's decimal mark, where its numbers leave that open."""
    encoding: str = "utf-8-sig"
    """The table's text encoding."""
    size: tuple[Side, Side] | None = None
    """Scale each image to fit this width and height, keeping its shape."""
    background: int = Field(default=128, ge=0, le=255)
    """The grey level of padding, and of what shows through transparency."""

    def preflight(self) -> None:
        super().preflight()
        self._listing()

    def input_files(self) -> list[Path]:
        """Its table. Its design holds the images' hashes, and the folder may have other files, such as results."""
        if not Path(self.path).exists():
            kit.find_files([self.path])
        return kit.find_files([self.table]) if self.table else []

    def fingerprint(self) -> Any:
        """Nothing: each row carries its own file's hash, so a changed file redraws only itself."""
        return []

    def _listing(self) -> pd.DataFrame:
        import pandas as pd

        from jastrow_stimuli.pictures import SUFFIXES

        folder = Path(self.path)
        paths = [path.relative_to(folder) for path in folder.rglob(self.glob) if path.suffix.lower() in SUFFIXES]
        names = [path.as_posix() for path in paths if not any(part.startswith(".") for part in path.parts)]
        if not names:
            raise JastrowError(f"{folder} holds no images that fit {self.glob!r}. Give the folder they are in.")
        names.sort(key=lambda name: [part.zfill(20) for part in re.split(r"(\d+)", name)])
        design = self._from_table(names) if self.table else pd.DataFrame({"file": names})
        if self.pattern:
            # Without the suffix first, so that a pattern for decimals cannot take its dot.
            found = [
                self.pattern.search(name.rpartition(".")[0]) or self.pattern.search(name) for name in design["file"]
            ]
            if None in found:
                name = design["file"].iloc[found.index(None)]
                raise JastrowError(
                    f"{name} does not fit the pattern {self.pattern.pattern}. Mend that, or narrow `glob`."
                )
            if not self.pattern.groupindex:
                raise JastrowError("The pattern names no factor. Write a group as (?P<name>...).")
            for factor in self.pattern.groupindex:
                values = pd.Series([match and (match[factor] or "") for match in found], dtype=object, name=factor)
                design[factor] = kit.typed(values, self.decimal, ids=False)
        if "stimulus" not in design:
            stems = design["file"].str.replace(r"\.\w+$", "", regex=True)
            design.insert(0, "stimulus", stems.where(~stems.duplicated(keep=False), design["file"]))
        return design.assign(stimulus=design["stimulus"].astype(str))

    def _from_table(self, names: list[str]) -> pd.DataFrame:
        path = Path(str(self.table))
        table = kit.read_delimited(path, [self.file_column], others=True, encoding=self.encoding)
        if table.empty:
            raise JastrowError(f"{path.name} lists no images. Add a row for each.")
        listed = table.pop(self.file_column)
        table = table.rename(
            columns=lambda name: name.lower() if name.lower() in ("stimulus", "match", "label", "split") else name
        )
        places = kit.match_names(listed, names, f"image in {Path(self.path).name}")
        if (places < 0).any():
            raise JastrowError(f"{path.name}, line {listed.index[places < 0][0]}: the file name is empty. Fill it in.")
        for column in set(table) - {"stimulus", "match"}:
            table[column] = kit.typed(table[column], self.decimal)
        return table.assign(file=[names[place] for place in places]).reset_index(drop=True)

    def design(self) -> pd.DataFrame:
        from jastrow_stimuli.pictures import size_of

        design = self._listing()
        paths = [Path(self.path, name) for name in design["file"]]
        width, height = self.size or map(max, zip(*map(size_of, paths), strict=True))
        return design.assign(_bytes=list(map(kit.hash_file, paths)), _width=width, _height=height)

    def render(self, rows: pd.DataFrame) -> np.ndarray:
        import numpy as np

        from jastrow_stimuli.pictures import read

        canvas = (int(rows["_width"].iloc[0]), int(rows["_height"].iloc[0]))
        paths = [Path(self.path, name) for name in rows["file"]]
        for path, planned in zip(paths, rows["_bytes"], strict=True):
            if kit.hash_file(path) != planned:
                raise JastrowError(f"{path} has changed during this run. Run again.")
        return np.stack([read(path, canvas, self.background, bool(self.size)) for path in paths])

    def batch_size(self) -> int:
        return 8

    def methods(self, result: xr.Dataset) -> str:
        count, height, width = result["image"].shape[:3]
        scaled = ", each scaled to fit with its shape kept" if self.size else ""
        images, were = ("1 image", "was") if count == 1 else (f"{count:,} images", "were")
        return (
            f"{images} from the folder {Path(self.path).resolve().name} {were} shown as 8-bit RGB on a canvas of "
            f"{width} x {height} pixels{scaled}."
        )


class Blend(jastrow.Stimulus):
    """A pixel cross-fade between two images: the continuum that needs no model."""

    name: ClassVar[str] = "blend"
    design_only: ClassVar[tuple[str, ...]] = ("alpha",)

    images: tuple[FilePath, FilePath]
    """The files at alpha 0 and at alpha 1, of one size."""
    alpha: Many[Annotated[float, Field(ge=0, le=1)]] = tuple(step / 10 for step in range(11))
    """The second image's share of each stored pixel value."""
    background: int = Field(default=128, ge=0, le=255)
    """The grey level that shows through transparency."""

    def design(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({"stimulus": [f"a{alpha:.10g}" for alpha in self.alpha], "alpha": self.alpha})

    def render(self, rows: pd.DataFrame) -> np.ndarray:
        import numpy as np

        from jastrow_stimuli.pictures import read, size_of

        sizes = [size_of(Path(name)) for name in self.images]
        if sizes[0] != sizes[1]:
            raise JastrowError(f"The two images have the sizes {sizes[0]} and {sizes[1]}. Save both at one size.")
        first, second = (read(Path(name), sizes[0], self.background).astype(float) for name in self.images)
        return np.stack([np.round(first + alpha * (second - first)).astype(np.uint8) for alpha in rows["alpha"]])

    def methods(self, result: xr.Dataset) -> str:
        first, second = (Path(name).name for name in self.images)
        levels = "1 level" if len(self.alpha) == 1 else f"{len(self.alpha)} levels"
        return f"We cross-faded the pixel values of {first} into those of {second} at {levels}."
