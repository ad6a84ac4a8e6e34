"""Work through many files: find them in folders, and spread the work over all cores."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from anyspv.cli import shared
from anyspv.errors import Error
from anyspv.files import FileError

Result = TypeVar("Result")

_WORTH_A_POOL = 1 << 19  # bytes of modules that take about as long to read as a worker takes to start


def files_in(paths: Iterable[str], suffixes: tuple[str, ...] = ("",)) -> list[str]:
    """`paths`, with each folder replaced by the files under it that end in one of `suffixes`, in order of name."""

    def refuse(error: OSError) -> None:
        raise FileError(f"cannot list it: {error.strerror}", place=error.filename, remedy="check its permissions")

    files = []
    for path in paths:
        if path == shared.PIPE or not os.path.isdir(path):
            files.append(path)
            continue
        under = (os.path.join(folder, name) for folder, _, names in os.walk(path, onerror=refuse) for name in names)
        found = sorted(file for file in under if file.lower().endswith(suffixes) and os.path.isfile(file))
        if not found:
            wanted = f" ending in {', '.join(suffixes)}" if any(suffixes) else ""
            raise FileError(f"it holds no files{wanted}", place=path, remedy="name the files, or another folder")
        files += found
    return files


def module_paths(paths: Iterable[str]) -> list[str]:
    return files_in(paths, shared.BINARY_SUFFIXES + shared.TEXT_SUFFIXES)


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[..., None]]:
    """Yields a function that takes how much is done, whole or in parts. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda *done: None
        return
    from rich.progress import Progress

    with Progress(console=shared.console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda *done: bar.update(task, completed=sum(done))


def _attempt(function: Callable[[str], Result], path: str) -> Result | Error:
    try:
        return function(path)
    except Error as error:
        return error.with_traceback(None)  # its frames would keep the whole module alive


def _start_worker() -> None:
    import multiprocessing
    import threading

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches them all; the parent handles it
    threading.Thread(target=leave_with_parent, daemon=True).start()


def _worker_count(paths: Sequence[str]) -> int:
    # Only this process can read its own pipes.
    if not all(path != shared.PIPE and not path.startswith(("/dev/", "/proc/")) for path in paths):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    size = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
    return min(cores, len(paths), size // _WORTH_A_POOL)


def _in_workers(function: Callable[[str], Result], paths: Sequence[str], workers: int) -> Iterator[Result]:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # A fork would copy the threads and locks of any driver that the command has opened.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield from pool.map(function, paths, chunksize=max(1, min(32, len(paths) // (8 * workers))))
    except BrokenExecutor:
        raise Error("a worker process died", remedy="check that the machine has enough free memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def map_files(function: Callable[[str], Result], paths: Sequence[str]) -> Iterator[tuple[str, Result | Error]]:
    """Each path with `function(path)`, or with the anyspv.Error that it raised, in order, under a progress bar.

    `function` and its results must pickle: a top-level function or a `partial` of one, returning plain data.
    """
    attempt, workers = partial(_attempt, function), _worker_count(paths)
    results = _in_workers(attempt, paths, workers) if workers > 1 else map(attempt, paths)
    with progress_bar("Reading", len(paths)) as show:
        for done, outcome in enumerate(zip(paths, results, strict=True), 1):
            yield outcome
            show(done)
