"""A job prepares its data, and returns a function that does the work and one that checks the first result."""

import json
import sys
import time
import traceback

import numpy as np

SECONDS, LEAST_RUNS = 0.3, 3

rng = np.random.default_rng(0)
_jobs = []


def job(function):
    _jobs.append(function)


def close(actual, expected, tolerance=1e-3):
    return np.allclose(actual, expected, tolerance, tolerance * np.abs(expected).mean())


def _timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def run_all():
    """Prints each job's name, the seconds of its first run, and the least of the later ones."""
    for prepare in _jobs:
        if sys.argv[1:] and not any(text in prepare.__name__ for text in sys.argv[1:]):
            continue
        try:
            work, is_right = prepare()
            (result, first), times = _timed(work), []
            assert is_right(result), f"{prepare.__name__} gives a wrong result"
            while len(times) < LEAST_RUNS or sum(times) < SECONDS:
                times.append(_timed(work)[1])
            print(json.dumps([prepare.__name__, first, min(times)]), flush=True)
        except Exception:
            traceback.print_exc(0)
