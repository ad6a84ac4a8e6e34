"""anyspv extract"""

import bz2
import gzip
import io
import lzma
import random
import re
import tarfile
import zipfile
from array import array
from pathlib import Path

import pytest
from support.cli import run_cli
from support.kernels import kernel
from support.outside import PORTABILITY, YARDSTICK

import anyspv
from anyspv.spirv.assembler import assemble
from anyspv.spirv.extract.scanner import Scanner, zstd

FIRST = (YARDSTICK / "kernels/reduce.spv").read_bytes()
SECOND = (PORTABILITY / "modules/debug_info.spv").read_bytes()
VARIANTS = (PORTABILITY / "variants/linked.spv").read_bytes()
NO_FUNCTIONS = bytes(assemble("OpCapability Linkage OpMemoryModel Physical64 OpenCL %1 = OpTypeInt 32 0"))
NOISE = random.Random(1).randbytes(1001)
LIBRARY = b"\x7fELF" + NOISE + FIRST + SECOND + NOISE


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(name, content):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def big_endian(data):
    words = array("I", data)
    words.byteswap()
    return words.tobytes()


def extract(folder, data, *options):
    (folder / "input.bin").write_bytes(data)
    done = run_cli("extract", folder / "input.bin", "-o", folder / "out", "--json", *options)
    return done, [Path(module["file"]).read_bytes() for module in done.json["modules"]]


CONTAINERS = {
    "library": LIBRARY,
    "zstd-images": NOISE + zstd.compress(FIRST) + zstd.compress(SECOND) + NOISE,
    "mixed-images": NOISE + zstd.compress(FIRST) + b"\0" + SECOND,
    "wheel": zipped({"pkg/": b"", "pkg/a.py": b"pass", "pkg/_lib.so": LIBRARY}),
    "tar": tarred("lib.so", LIBRARY),
    "tar-gz": gzip.compress(tarred("lib.so", LIBRARY)),
    "split-streams": b"".join(gzip.compress(LIBRARY[at : at + 999]) for at in range(0, len(LIBRARY), 999)),
    "tar-bz2": bz2.compress(tarred("a.whl", zipped({"lib.so": LIBRARY}))),
    "debian": b"!<arch>\n" + NOISE + lzma.compress(tarred("lib.so", LIBRARY)),
    "conda": zipped({"pkg.tar.zst": zstd.compress(tarred("lib.so", LIBRARY))}),
    "chance-signatures": b"x" + FIRST[:4] + NOISE + b"\x1f\x8b\x08BZh\x28\xb5\x2f\xfd" + LIBRARY + FIRST[:8],
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers(name, tmp_path):
    done, modules = extract(tmp_path, CONTAINERS[name])
    assert (done.status, modules) == (0, [FIRST, SECOND])


@pytest.mark.parametrize("module", [FIRST, VARIANTS, NO_FUNCTIONS, big_endian(SECOND)], ids=len)
@pytest.mark.parametrize(
    "tail", [b"", bytes(64), NOISE, FIRST[20:200], FIRST[-40:]], ids=["end", "zeros", "noise", "preamble", "code"]
)
def test_the_true_end_is_found(module, tail):
    assert [found.data for found in Scanner(1 << 20).search(b"abc" + module + tail, "x")] == [module]


def test_a_module_inside_a_constant_of_another_is_not_a_second_module():
    words = " ".join(map(str, array("I", NO_FUNCTIONS)))
    outer = bytes(kernel(f"OpLoopControlINTEL {words}"))
    assert [found.data for found in Scanner(1 << 20).search(outer, "x")] == [outer]


@pytest.mark.parametrize(
    ("data", "found", "message"),
    [
        pytest.param(NOISE, [], "no SPIR-V modules were found", id="nothing"),
        pytest.param(b"", [], "no SPIR-V modules were found", id="empty"),
        pytest.param(FIRST[:-40] + SECOND, [SECOND], "at byte 0 is damaged or cut short", id="cut-module"),
        pytest.param(CONTAINERS["wheel"][:-30], [], "archive cannot be read", id="cut-archive"),
        pytest.param(CONTAINERS["tar-gz"][:-30], [], "damaged or cut short", id="cut-stream"),
    ],
)
def test_damage_is_reported_and_the_rest_is_saved(data, found, message, tmp_path):
    done, modules = extract(tmp_path, data)
    assert (done.status, modules) == (1, found)
    assert message in done.err


@pytest.mark.parametrize("pack", [zstd.compress, gzip.compress, lambda data: zipped({"a": data})])
def test_the_cap_on_unpacked_size(pack, tmp_path):
    data = pack(bytes(3 << 20) + FIRST)
    assert "limit of 2 MiB" in extract(tmp_path, data, "--max-size", 2)[0].err
    assert extract(tmp_path, data, "--max-size", 4)[1] == [FIRST]


def test_the_cap_on_nesting(tmp_path):
    data = FIRST
    for _ in range(9):
        data = gzip.compress(data)
    assert "nest more than 8 deep" in extract(tmp_path, data)[0].err


def test_damaged_containers_only_ever_give_modules_or_errors():
    rng, outcomes = random.Random(1), set()
    for whole in rng.choices(list(CONTAINERS.values()), k=300):
        data = bytearray(whole)
        for _ in range(3):
            data[rng.choice([rng.randrange(len(data)), rng.randrange(-200, 200)])] = rng.randrange(256)
        outcomes |= {isinstance(item, anyspv.Error) for item in Scanner(1 << 24).search(bytes(data), "x")}
    assert outcomes == {False, True}


def test_names_are_safe_and_nothing_is_overwritten(tmp_path):
    names = ["../../up.so", "/root.so", "c:\\a\\CON", "a/lib.so", "b/LIB.so", "\x1b[31m.so", "...", "x" * 400]
    done, modules = extract(tmp_path, zipped(dict.fromkeys(names, FIRST)))
    files = sorted(tmp_path.rglob("*.spv"))
    assert len(files) == len(modules) == len(names)
    assert all(re.fullmatch(r"out/[a-z0-9_-]{1,80}\.spv", file.relative_to(tmp_path).as_posix()) for file in files)
    assert done.json["modules"][0]["origin"][1:] == ["../../up.so"]

    extract(tmp_path, zipped(dict.fromkeys(names, SECOND)))
    assert {file.read_bytes() for file in files} == {FIRST}


def test_pipes_and_folders(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.so").write_bytes(LIBRARY)
    done = run_cli("extract", "-", tmp_path / "in", "-o", tmp_path / "new/out", stdin=FIRST)
    assert (done.status, done.out.split(" (")[0]) == (0, "Extracted 3 modules")
    assert run_cli("extract", "-", "-o", "-").status == 2
    assert "cannot make this folder" in run_cli("extract", "-", "-o", tmp_path / "in/a.so", stdin=FIRST).err
