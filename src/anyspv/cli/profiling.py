"""Turn the journal of native/opencl/core/journal.c into a table, or a timeline in the Trace Event format."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from anyspv.cli import shared
from anyspv.spirv.names import display_name

_TRACKS = {"kernel": "Kernels", "transfer": "Copies", "compile": "Compiler", "build": "Builds"}
_LONGEST_NAME = 100

_shown = cache(display_name)


class Entry(NamedTuple):
    kind: str  # a key of _TRACKS
    process: int
    start_ns: int
    end_ns: int
    nbytes: int
    name: str


def entries_of(journal: bytes) -> Iterator[Entry]:
    for line in journal.decode(errors="replace").split("\0")[:-1]:
        kind, process, start, end, nbytes, name = line.split(" ", 5)
        yield Entry(kind, int(process), int(start), int(end), int(nbytes), name)


def _shortened(name: str) -> str:
    """SYCL's names differ at either end."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}...{name[-half:]}"


def print_profile(journal: bytes) -> None:
    counts, times, sizes = Counter[tuple[str, str]](), Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for kind, _, start, end, nbytes, name in entries_of(journal):
        counts[kind, name] += 1
        times[kind, name] += end - start
        sizes[kind, name] += nbytes
    rows = [(kind, name) for (kind, name), _ in times.most_common() if kind in ("kernel", "transfer")]
    total = sum(times[row] for row in rows) or 1
    table = shared.table("Launches", "Time", "Share", "Compiling", "Kernel or copy")
    for kind, name in rows:
        is_kernel, time = kind == "kernel", times[kind, name]
        what = _shortened(_shown(name)) if is_kernel else f"[{name}, {sizes[kind, name]:,} bytes]"
        compiling = shared.duration(times["compile", name] / 1e9) if is_kernel else ""
        table.add_row(f"{counts[kind, name]:,}", shared.duration(time / 1e9), f"{time / total:.1%}", compiling, what)
    console = shared.console(stderr=True)
    console.print(table if rows else "anyspv: the program launched no kernel on the platform")
    if built := times["build", ""]:
        console.print(f"Building programs took {shared.duration(built / 1e9)}.")


def timeline(journal: bytes) -> str:
    """Each process has a track for each kind. Entries that overlap take further tracks, which Perfetto needs."""
    entries, events = sorted(entries_of(journal), key=lambda entry: entry.start_ns), list[dict[str, object]]()
    tracks: dict[tuple[int, str], dict[int, int]] = {}  # each track's number, and when it is free
    for kind, process, start, end, nbytes, name in entries:
        own = tracks.setdefault((process, kind), {})
        number = next((number for number, free in own.items() if free <= start), len(events) + 1)
        where = {"pid": process, "tid": number}
        if number not in own:
            events.append({"ph": "M", "name": "thread_name", "args": {"name": _TRACKS[kind]}, **where})
        own[number], microseconds = end, {"ts": (start - entries[0].start_ns) / 1e3, "dur": (end - start) / 1e3}
        more = {"args": {"bytes": nbytes}} if kind == "transfer" else {}
        events.append({"ph": "X", "name": _shown(name) or kind, "cat": kind, **microseconds, **where, **more})
    return json.dumps({"traceEvents": events})
