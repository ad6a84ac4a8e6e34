"""Run piglit's image tests, and compare each device with the values that they expect and with Intel's runtime.

    python piglit_images.py PIGLIT/tests/cl/program/execute [--devices cpu vulkan]

It reads just what those few files use of piglit's format. Exits 1 on any difference.
"""

import argparse
import re
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import anyspv

DTYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}


def tests_in(text):
    """Each test's settings, with those of [config], and its arguments."""
    header = re.sub(r"#.*", "", text.partition("/*!")[2].partition("!*/")[0].replace("\\\n", " "))
    config, *tests = (re.findall(r"(?m)^\s*(\w+):\s*(.*)", section) for section in header.split("[test]"))
    return [(dict(config + test), [pair for pair in test if pair[0].startswith("arg_")]) for test in tests]


def argument(words):
    """The argument, and the array that it is or holds."""
    kind, settings = words[0], dict(pairwise(words))
    if kind == "sampler":
        modes = {"addressing": settings["addressing_mode"], "filter": settings["filter_mode"]}
        return anyspv.Sampler(normalized=settings["normalized_coords"] == "1", **modes), None
    declared, *rest = words[kind in ("image", "buffer") :]
    numbers = rest[: rest.index("image_type")] if kind == "image" else rest
    array = np.array(list(map(float, numbers)), DTYPES[re.match("[a-z]+", declared)[0]])
    if kind != "image":
        return (array, array) if kind == "buffer" else (tuple(array), None)
    array = array.reshape(int(settings["image_height"]), int(settings["image_width"]), -1)
    return anyspv.Image(array, settings["image_channel_order"], settings["image_channel_data_type"]), array


def outputs(path, settings, lines, device):
    """Pairs of what came out and what is expected."""
    arguments, pairs = {}, []
    for direction, line in lines:
        index, *words = line.split()
        arguments[int(index)], array = argument(words)
        if direction == "arg_out":
            pairs.append((array, array.copy()))
            array[...] = 99
    size = tuple(map(int, settings["global_size"].split()[: int(settings["dimensions"])]))
    anyspv.build(path, device)[settings["kernel_name"]](*map(arguments.get, sorted(arguments)), global_size=size)
    return pairs


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--devices", nargs="+", default=["cpu", "vulkan"])
    options, failed = parser.parse_args(), False
    for path in (each for each in sorted(options.folder.glob("*.cl")) if "need_image_support" in each.read_text()):
        for settings, lines in tests_in(path.read_text()):
            intels = outputs(path, settings, lines, "opencl:intel")
            for device in options.devices:
                pairs = zip(outputs(path, settings, lines, device), intels, strict=True)
                right = all(np.array_equal(got, wanted) and np.array_equal(got, i) for (got, wanted), (i, _) in pairs)
                print(f"{'agrees' if right else 'DIFFERS':8}{device:8}{path.name}: {settings['name']}")
                failed |= not right
    return failed


if __name__ == "__main__":
    sys.exit(main())
