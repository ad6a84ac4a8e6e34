"""Read the conditions of variants from spirv-link's two CSV files."""

import csv
import io
import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PureWindowsPath

from anyspv.errors import ArgumentError
from anyspv.files import StrPath, read_file
from anyspv.transforms.link.conditions import Condition, all_of, any_of, on_architecture, on_target

MAX_TABLE_BYTES = 16 << 20


def _from_header(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """The numbered rows that are not blank, without any title above the header."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    return list(itertools.dropwhile(lambda row: "module" not in map(str.lower, row[1]), rows))


def _rows(path: StrPath, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line number with the cells of `columns`, which the header may have in any order and letter case."""
    place, remedy = os.fspath(path), f"save it as UTF-8 CSV with the header {','.join(columns)}"
    try:
        text = read_file(path, MAX_TABLE_BYTES).decode("utf-8-sig")
        # Spreadsheets use semicolons where the comma marks decimals.
        rows = next(filter(None, (_from_header(text, separator) for separator in ",;\t")), [])
    except (UnicodeDecodeError, csv.Error) as error:
        raise ArgumentError(f"it is not CSV text: {error}", place=place, remedy=remedy) from None
    header = [cell.lower() for cell in rows[0][1]] if rows else []
    for column in columns:
        if header.count(column) != 1:
            cause = f"its header must name the column {column!r}{' only once' * (column in header)}"
            raise ArgumentError(cause, place=place, remedy=remedy)
    for line, cells in rows[1:]:
        cells += [""] * (len(header) - len(cells))
        if stray := [cell for n, cell in enumerate(cells) if cell and not "".join(header[n : n + 1])]:
            cause = f"{stray[0][:80]!r} stands in no column"
            raise ArgumentError(cause, place=f"{place}, line {line}", remedy="separate features with /")
        yield line, [cells[header.index(column)] for column in columns]


def _modules_named(name: str, sources: Sequence[str], folder: Path) -> list[int]:
    """Which modules a row is about: by its path as typed, else from the table's folder, else by name alone."""
    path = PureWindowsPath(name)  # which takes either slash
    places = [os.path.abspath(start / path.as_posix()) for start in (Path(), folder)]
    for place in places:
        if found := [n for n, source in enumerate(sources) if os.path.abspath(source) == place]:
            return found
    found = [n for n, source in enumerate(sources) if Path(source).name.lower() == path.name.lower()]
    if len(found) > 1:
        raise ArgumentError(f"several modules are called {path.name!r}", remedy="give the module's path")
    # One table may serve several links, but a misspelt name would silently lose a condition.
    if not found and not any(map(os.path.isfile, places)):
        raise ArgumentError(f"{name[:200]!r} is not among the modules", remedy=f"use one of {', '.join(sources)}")
    return found


def _read(
    path: StrPath, columns: Sequence[str], sources: Sequence[str], make: Callable[..., Condition]
) -> dict[int, list[Condition]]:
    found = defaultdict(list)
    for line, (name, *cells) in _rows(path, ("module", *columns)):
        try:
            for position in _modules_named(name, sources, Path(path).parent):
                found[position].append(make(*cells))
        except ArgumentError as error:
            raise ArgumentError(error.cause, place=f"{os.fspath(path)}, line {line}", remedy=error.remedy) from None
    return found


def read_targets(path: StrPath, sources: Sequence[str]) -> dict[int, Condition]:
    """Position in `sources` -> any of that module's rows."""

    def make(target: str, features: str) -> Condition:
        return on_target(target, filter(str.strip, features.split("/")))

    return {n: any_of(rows) for n, rows in _read(path, ("target", "features"), sources, make).items()}


def read_architectures(path: StrPath, sources: Sequence[str]) -> dict[int, Condition]:
    """Position in `sources` -> all of that module's rows for any one family."""
    conditions = {}
    for n, rows in _read(path, ("category", "family", "op", "architecture"), sources, on_architecture).items():
        families = defaultdict(list)
        for row in rows:
            families[row.operands[:2]].append(row)
        conditions[n] = any_of(map(all_of, families.values()))
    return conditions
