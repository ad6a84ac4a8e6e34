"""anyspv info"""

import os
import shutil

import pytest
from support.cli import run_cli, run_cli_process
from support.kernels import kernel
from support.outside import PORTABILITY

from anyspv.cli import batch

MODULE = kernel(
    parameters="global_float out, local_int scratch, float3 scale, private_pair both",
    name="_ZTS5shiftIfE",
    modes='OpExecutionMode %main LocalSize 8 4 1\nOpExecutionMode %main SubgroupSize 16\nOpName %limit "limit"',
    annotations="OpDecorate %limit SpecId 7\nOpDecorate %both FuncParamAttr ByVal",
    declarations="%pair = OpTypeStruct %char %double\n%limit = OpSpecConstant %float inf",
    extensions=["SPV_KHR_expect_assume"],
)


def test_json():
    report = run_cli("info", "-", "--json", stdin=bytes(MODULE)).json
    (described,) = report["kernels"]
    assert (report["file"], report["version"], report["extensions"]) == ("<stdin>", "1.1", ["SPV_KHR_expect_assume"])
    assert "Float64" in report["capabilities"]
    assert report["spec_constants"] == [{"id": 7, "name": "limit", "type": "float", "default": "inf"}]
    assert (described["name"], described["display_name"]) == ("_ZTS5shiftIfE", "shift<float>")
    assert (described["required_local_size"], described["required_subgroup_size"]) == ([8, 4, 1], 16)
    assert [(p["name"], p["kind"], p["type"], p["size"]) for p in described["parameters"]] == [
        ("out", "buffer", "global float*", 8),
        ("scratch", "local", "local int*", 8),
        ("scale", "vector", "float3", 16),
        ("both", "struct", "struct {char, double}", 16),
    ]


@pytest.mark.parametrize(
    ("data", "phrases"),
    [
        pytest.param(
            bytes(MODULE),
            ["SPIR-V 1.1", "Kernel shift<float>", "8 x 4 x 1", "7 limit float inf", "2 scale float3 vector 16"],
            id="kernel",
        ),
        pytest.param(
            (PORTABILITY / "variants/linked.spv").read_bytes(), ["Function variants", "avx2.spv"], id="variants"
        ),
        pytest.param((PORTABILITY / "refused/unresolved_import.spv").read_bytes(), ["Imports "], id="imports"),
        pytest.param(
            bytes(kernel(name="[bold]a\x1b[2J:smile:[/x]")), [r"[bold]a\x1b[2J:smile:[/x]"], id="name-stays-text"
        ),
    ],
)
def test_text(data, phrases):
    done = run_cli("info", "-", stdin=data)
    assert done.status == 0
    assert [phrase for phrase in phrases if phrase not in " ".join(done.out.split())] == []


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(PORTABILITY / "modules", tmp_path / "deeper")
    (tmp_path / "SHIFT.SPV").write_bytes(bytes(MODULE))
    (tmp_path / "broken.spv").write_bytes(bytes(MODULE)[:-8])
    (tmp_path / "notes.txt").write_text("not a module")
    return tmp_path


def test_a_folder_is_summarised_past_its_failures(folder):
    done = run_cli("info", folder)
    assert done.status == 1
    assert done.out.startswith("15 modules, 15 kernels")
    assert "broken.spv" in done.err


def test_workers_give_the_same_report(folder, monkeypatch):
    alone = run_cli("info", folder, "--json").json
    monkeypatch.setattr(batch, "_worker_count", lambda paths: 2)
    assert run_cli("info", folder, "--json").json == alone
    assert alone["summary"]["extensions"]["SPV_KHR_expect_assume"] == 2
    assert len(alone["errors"]) == alone["summary"]["failed"] == 1


def test_a_dead_worker_is_an_error(monkeypatch):
    monkeypatch.setattr(batch, "_worker_count", lambda paths: 2)
    with pytest.raises(batch.Error, match="worker process died"):
        list(batch.map_files(os._exit, [1]))


def test_a_kernel_is_found_in_a_folder(folder):
    assert [module["file"] for module in run_cli("info", folder, "--kernel", "shift", "--json").json["modules"]] == [
        str(folder / "SHIFT.SPV")
    ]
    missed = run_cli("info", folder / "deeper", "--kernel", "shift")
    assert (missed.status, "no kernel" in missed.err) == (1, True)


def test_a_folder_without_modules(tmp_path):
    done = run_cli("info", tmp_path)
    assert (done.status, "no files ending in .spv" in done.err) == (1, True)


def test_info_needs_neither_numpy_nor_llvm_nor_utf8():
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONIOENCODING": "ascii"}
    done = run_cli_process("info", "-", stdin=bytes(kernel(name="größe")), env=environment)
    assert r"Kernel gr\xf6\xdfe" in done.out
    assert ("anyspv.spirv.module" in done.err, "numpy" in done.err, "llvmlite" in done.err) == (True, False, False)
