"""Reads the wanted columns of a trial file, in any format, as text."""

import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from jastrow import JastrowError, kit


def read(
    path: Path, columns: Sequence[str], *, sheets: Sequence[str], encoding: str, decimal: str | None
) -> pd.DataFrame:
    """`columns[0]` is the response. The index is each row's line or record number."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".psydat", ".sav", ".rds", ".zip", ".jrzip"):
        raise JastrowError(f"{path.name} is in a format that cannot be read. Save or unpack it as CSV, xlsx or JSON.")
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, columns, sheets, decimal)
    if suffix == ".mat":
        return _records(_matlab(path), columns, path.name, decimal)
    if is_json(path):
        return _records(json_values(path, encoding), columns, path.name, decimal)
    return kit.read_delimited(path, columns, encoding=encoding)


def is_json(path: Path) -> bool:
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return True
    with path.open("rb") as file:
        return bool(re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)*\{\s*"', file.read(200)))


def _text(value: Any, decimal: str | None) -> str:
    if isinstance(value, str):
        return normalize("NFC", value.strip())
    if value is None or value != value:
        return ""
    return (
        repr(float(value)).removesuffix(".0").replace(".", decimal or ".") if isinstance(value, float) else str(value)
    )


def _workbook(path: Path, columns: Sequence[str], sheets: Sequence[str], decimal: str | None) -> pd.DataFrame:
    try:
        book = pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False, engine="openpyxl")
    except (zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
        raise JastrowError(f"{path.name} is damaged or is not a workbook ({error}). Save it again as xlsx.") from None
    headers = {
        name: kit.find_header(sheet[:100].to_numpy().tolist(), columns) for name, sheet in book.items() if len(sheet)
    }
    best = [name for name in headers if headers[name][1] == max(score for _, score in headers.values())]
    if not best:
        raise JastrowError(f"{path.name} is empty. Remove it from the list, or restore it.")
    if not sheets and len(best) > 1 and headers[best[0]][1] == len(columns):
        raise JastrowError(f"{path.name} has trials on the sheets {', '.join(best)}. List those to read in `sheet`.")
    frames = []
    for wanted in sheets or best[:1]:
        name = next((name for name in headers if name.casefold() == wanted.casefold()), None)
        if name is None:
            raise kit.unknown(f"sheet in {path.name} called", wanted, headers)
        sheet, line = book[name], headers[name][0]
        places = kit.find_columns(sheet.iloc[line].tolist(), columns, path.name)
        body = sheet.iloc[line + 1 :]
        body = body[(body != "").any(axis=1) & (body != sheet.iloc[line]).any(axis=1)]
        cells = {column: [_text(cell, decimal) for cell in body.iloc[:, i]] for column, i in places.items()}
        frames.append(pd.DataFrame(cells, body.index + 1, dtype=object))
    return pd.concat(frames)


def json_values(path: Path, encoding: str) -> Iterator[Any]:
    """The JSON values of a file, however they are laid out: one, one for each line, or run together."""
    try:
        text = path.read_text(encoding)
    except (UnicodeError, LookupError) as error:
        raise JastrowError(
            f"{path.name} is not {encoding} text ({error}). Save it as UTF-8, or set `encoding`."
        ) from None
    decoder, gap, position = json.JSONDecoder(), re.compile(r"[\s,]*"), 0
    while (match := gap.match(text, position)) and match.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, match.end())
        except json.JSONDecodeError as error:
            raise JastrowError(
                f"{path.name} is not valid JSON at line {error.lineno}: {error.msg}. Mend or restore it."
            ) from None
        yield value


def _matlab(path: Path) -> list[Any]:
    from scipy.io import loadmat

    def unpack(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.ndim == 2:
            return {str(i): unpack(column) for i, column in enumerate(value.T, 1)}
        if isinstance(value, np.ndarray | list):
            return [unpack(item) for item in value] if len(value) else None
        if isinstance(value, dict):
            return {key: unpack(item) for key, item in value.items() if not key.startswith("__")}
        return value.item() if isinstance(value, np.generic) else value

    try:
        return [unpack(loadmat(path, simplify_cells=True))]
    except Exception as error:
        raise JastrowError(f"Cannot read {path.name} ({error}). In MATLAB, save it with save(..., '-v7').") from None


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """As `pandas.json_normalize` does, which for one record at a time takes 200 times as long."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _rows(value: Any, response: str, top: bool = True) -> Iterator[dict[str, Any]]:
    """Records, wherever they lie. Those in a list inherit the single values beside that list."""
    if isinstance(value, list):
        for item in value:
            yield from _rows(item, response, top=False)
    elif isinstance(value, dict):
        if not any(isinstance(item, dict | list) for item in value.values()):
            yield value
            return
        flat = _flat(value)
        lists = {key: item for key, item in flat.items() if isinstance(item, list) and item}
        single = {key: item for key, item in flat.items() if not isinstance(item, list)}
        vector = next((item for key, item in lists.items() if key.casefold() == response), None)
        nested = {key: item for key, item in lists.items() if isinstance(item[0], dict | list)}
        if top and vector:
            vectors = {key: item for key, item in lists.items() if len(item) == len(vector)}
            yield from (single | dict(zip(vectors, row, strict=True)) for row in zip(*vectors.values(), strict=True))
        elif nested and response not in map(str.casefold, single):
            yield from (single | {"@list": key} | row for key, item in nested.items() for row in _rows(item, response))
        else:
            yield dict.fromkeys(lists) | single


def _records(values: Any, columns: Sequence[str], source: str, decimal: str | None) -> pd.DataFrame:
    # Records of one file differ in their keys, so each set of keys is matched on its own.
    layouts: dict[tuple[str, ...], list[str | None]] = {}
    cells: list[list[str]] = [[] for _ in columns]
    lists: dict[str, None] = {}
    for row in (row for value in values for row in _rows(value, columns[0].casefold())):
        if (keys := tuple(row)) not in layouts:
            present = [column for column in columns if kit.find_header([keys], [column])[1]]
            places = kit.find_columns(keys, present, source)
            layouts[keys] = [keys[places[column]] if column in places else None for column in columns]
        if layouts[keys][0] and "@list" in row:
            lists[row["@list"]] = None
        for column_cells, key in zip(cells, layouts[keys], strict=True):
            column_cells.append(_text(row[key], decimal) if key else "")
    if len(lists) > 1 and "@list" not in columns:
        raise JastrowError(
            f"{source} has trials in several lists: {', '.join(list(lists)[:8])}. Choose with where = '@list=NAME', "
            "or keep @list as a factor or as the participant."
        )
    absent = [column for i, column in enumerate(columns) if not any(layout[i] for layout in layouts.values())]
    kit.find_columns(list(dict.fromkeys(key for keys in layouts for key in keys)), absent, source)
    return pd.DataFrame(dict(zip(columns, cells, strict=True)), range(1, len(cells[0]) + 1), dtype=object)
