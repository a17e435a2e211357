"""Datasets on disk: plain netCDF4, written so that a failure never harms an earlier file."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr

from jastrow import datasets
from jastrow.delimited import write_csv
from jastrow.errors import DiskFull, JastrowError
from jastrow.files import NoFiles, atomic
from jastrow.images import stream
from jastrow.pixels import LOCK, hash_image, on_disk

FORMAT_VERSION = 1


def save(dataset: xr.Dataset, path: Path | str) -> None:
    """Write netCDF4 or, for a `.csv` path, tidy CSV: `NAME.csv`, and `NAME.2.csv`... for other dimensions."""
    path = Path(path)
    datasets.check(dataset)
    if path.suffix.lower() == ".csv":
        for number, frame in enumerate(datasets.frames(dataset), 1):
            write_csv(frame, path if number == 1 else path.with_suffix(f".{number}.csv"))
    elif datasets.kind_of(dataset) == "stimuli":
        save_stimuli(dataset.drop_vars("image"), dataset["image"].shape[1:], stream(dataset), path)
    else:
        with _writing(path) as temporary, LOCK:
            _storable(dataset, datasets.kind_of(dataset)).to_netcdf(temporary, engine="netcdf4")


def save_stimuli(labels: xr.Dataset, shape: tuple[int, ...], batches: Iterable[np.ndarray], path: Path) -> list[str]:
    """Write stimuli batch by batch, one chunk an image. Returns the images' hashes."""
    hashes: list[str] = []
    labels = _storable(labels.drop_vars("image_hash", errors="ignore"), "stimuli")
    with _writing(path) as temporary, LOCK:
        labels.to_netcdf(temporary, engine="netcdf4")
        with netCDF4.Dataset(temporary, "a") as file:
            for dim, size in zip(datasets.IMAGE_DIMS[1:], shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, size)
            image = file.createVariable(
                "image", "u1", datasets.IMAGE_DIMS, chunksizes=(1, *shape), fletcher32=True, fill_value=False
            )
            image.set_auto_maskandscale(False)
            image.coordinates = "image_hash"
            for batch in batches:
                image[len(hashes) : len(hashes) + len(batch)] = batch
                hashes += map(hash_image, batch)
            file.createDimension("hash_characters", len(hashes[0]))
            stored = file.createVariable("image_hash", "S1", ("stimulus", "hash_characters"))
            stored._Encoding = "utf-8"
            stored[:] = np.array(hashes)
    return hashes


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    with atomic(path) as temporary:
        temporary.touch()
        try:
            yield temporary
        except (RuntimeError, OSError) as error:
            # netCDF reports a full disk as an "HDF error", or as a want of permission.
            if "HDF error" not in str(error) and shutil.disk_usage(path.parent).free > 10**6:
                raise
            raise DiskFull(
                f"Could not write {path}: the disk is full, or a quota is used up. "
                "Free some space and run again: finished work is kept."
            ) from error


def _storable(dataset: xr.Dataset, kind: str) -> xr.Dataset:
    """A fresh dataset: encodings left from an earlier file would cut text short."""
    variables = {}
    for name, variable in dataset.variables.items():
        if "/" in str(name) or not (str(name)[:1].isalnum() or str(name)[:1] == "_"):
            raise JastrowError(f"netCDF cannot store the name {name!r}. Start it with a letter, and use no '/'.")
        variables[name] = xr.Variable(variable.dims, datasets.plain(variable.values), _attributes(variable.attrs))
        if variables[name].dtype == object:
            # As characters: HDF5 crashes on variable-length text once a file has been opened twice and closed once.
            variables[name].encoding = {"dtype": "S1", "zlib": variable.size > 100, "complevel": 1}
    # The attribute that lists coordinates is split at spaces, so such names are stored as variables.
    coords = {name: variables.pop(name) for name in dataset.coords if " " not in str(name) or name in dataset.dims}
    return xr.Dataset(variables, coords, _attributes(dataset.attrs) | {"kind": kind, "format_version": FORMAT_VERSION})


def _attributes(attrs: dict[str, object]) -> dict[str, object]:
    return {k: json.dumps(v) if v is None or isinstance(v, bool | dict) else v for k, v in attrs.items()}


def load(path: Path | str) -> xr.Dataset:
    """Read a dataset. The pixels of stimuli stay on disk until they are used."""
    path = Path(path)
    if not path.is_file():
        raise NoFiles(f"There is no file {path}. Check the path, or make the file first.")
    try:
        with LOCK, xr.open_dataset(path, engine="netcdf4", decode_timedelta=False) as file:
            lazy = datasets.kind_of(file) == "stimuli"
            dataset = file.drop_vars(["image"] * lazy).compute()
            if lazy:
                dataset["image"] = on_disk(path, file)
    except (OSError, RuntimeError, ValueError, KeyError, AttributeError) as error:
        raise JastrowError(f"{path} is damaged or is not netCDF4 ({error}). Restore it, or make it again.") from None
    if dataset.attrs.get("format_version", 0) > FORMAT_VERSION:
        raise JastrowError(
            f"{path} has format {dataset.attrs['format_version']}, from a newer jastrow. Upgrade to read it."
        )
    dataset = dataset.drop_encoding()
    dataset.encoding["source"] = str(path)
    return datasets.check(dataset)
