import numpy as np
import pytest
from support.cli import run_cli, run_cli_process
from support.devices import open_device
from support.examples import EXAMPLES
from support.kernels import kernel_text
from support.outside import YARDSTICK, compile_opencl

import anyspv

SAXPY, GROUP_SUMS, PARTICLES = (EXAMPLES / f"{name}.spv" for name in ("saxpy", "group_sums", "particles"))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("y.npy", np.ones(4, np.float32))
    np.save("swapped.npy", np.asfortranarray(np.arange(4, dtype=">f4").reshape(2, 2)))
    np.save("doubles.npy", np.ones(4))
    (tmp_path / "text.npy").write_text("1,2,3")


def run(module, line, **options):
    return run_cli("run", module, *line.split(), **options)


@pytest.mark.parametrize(
    ("module", "line", "expected"),
    [
        pytest.param(SAXPY, "--global 4 ones:float32:4 range:4:F32 -2.5 0x4", {"y": [1, -1.5, -4, -6.5]}, id="spelled"),
        pytest.param(SAXPY, "--global 4 y.npy swapped.npy 2f 4", {"y": [1, 3, 5, 7]}, id="files"),
        pytest.param(SAXPY, "--global 4 y.npy ./y.npy 2 4", {"y": [3, 3, 3, 3]}, id="one-file-twice"),
        pytest.param(SAXPY, "zeros:3 n=3 a=-inf x=ones:3 --global 1 --offset 2", {"y": [0, 0, "-inf"]}, id="by-name"),
        pytest.param(SAXPY, "--global 4 ones null 2 0", {}, id="no-change"),
        pytest.param(GROUP_SUMS, "--global 8 --local 4 zeros:2 range local", {"sums": [6, 22]}, id="local"),
        pytest.param(
            PARTICLES,
            "--global 1 (1,(0,-2),ones:float2,zeros:float2)",
            {"world.2": [[1, -1]], "world.3": [[0, -2]]},
            id="struct",
        ),
    ],
)
def test_changed_buffers(module, line, expected):
    done = run(module, f"{line} --json")
    assert done.status == 0, done.err
    assert {change["name"]: change["values"] for change in done.json["changed"]} == expected


def test_text_report_from_a_pipe():
    done = run("-", "--global 2 ones range 2 2", stdin=SAXPY.read_bytes())
    assert done.out.startswith("y: float32[2]\n[1. 3.]\nsaxpy ran in ")


def test_random_follows_the_seed():
    first, again, other = (run(SAXPY, f"--global 4 zeros random 1 4 --json --seed {n}").json["changed"] for n in "112")
    assert first == again != other


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        pytest.param("--global 4 ones ones 2", 2, "missing: n", id="too-few"),
        pytest.param("--global 4 ones ones 2 4.5", 2, "int n", id="float-for-int"),
        pytest.param("--global 4 ones ones 1e999 4", 2, "float a", id="overflow"),
        pytest.param("--global 4 ones 3 2 4", 2, "takes a buffer", id="number-for-buffer"),
        pytest.param("--global 4 ones ones:f4 2 4", 2, "neither a type nor a shape", id="unknown-type"),
        pytest.param("--global 4 ones doubles.npy 2 4", 2, "holds float64", id="wrong-dtype"),
        pytest.param("--global 4 ones ones 2 4 --frob", 2, "no option --frob", id="unknown-option"),
        pytest.param("--global 4 -d cpu ones ones 2 4", 2, "no option -d", id="unknown-short-option"),
        pytest.param("--global 4x ones ones 2 4", 2, "not a size", id="bad-size"),
        pytest.param("--global 0x40 ones ones 2 4", 2, "not a size", id="hexadecimal-size"),
        pytest.param("--global 1,024 ones ones 2 4", 2, "not a size", id="thousands-separator"),
        pytest.param("--global 4 ones ones 2 4 --in-place", 2, "no argument is a file", id="nothing-to-write-back"),
        pytest.param("--global 4 ones absent.npy 2 4", 1, "absent.npy", id="missing-file"),
        pytest.param("--global 4 ones text.npy 2 4", 1, "not a NumPy array", id="foreign-file"),
        pytest.param("--global 4 ones ones:999999999999999999 2 4", 1, "no room", id="too-large"),
        pytest.param("--global 4 ones ones 2 4 --device gpu", 1, "no kind of device", id="no-device"),
        pytest.param("--global 4 y.npy ones 2 4 --save .", 2, "overwrite this input", id="save-over-input"),
    ],
)
def test_refusal(line, status, message):
    done = run(SAXPY, line)
    assert (done.status, done.out) == (status, "")
    assert message in done.err
    assert (np.load("y.npy") == 1).all()


def test_byte_pointer_needs_a_type():
    assert "give the type" in run(YARDSTICK / "kernels/saxpy.llvm23.spv", "--global 4 ones ones 2 4").err


@pytest.mark.parametrize(("option", "path"), [("--save out/new", "out/new/y.npy"), ("--in-place", "y.npy")])
def test_saving(option, path):
    assert run(SAXPY, f"--global 4 y.npy ones 2 4 {option}").status == 0
    assert (np.load(path) == 3).all()
    assert (np.load("y.npy") == 1).all() == (path != "y.npy")


def test_name_from_the_module_is_no_path():
    text = kernel_text("OpStore %out %int_9", "global_int out").replace('"out"', '"../up"')
    assert run("-", "--global 1 zeros --save . --json", stdin=text.encode()).json["saved"] == ["./arg0.npy"]


def test_bench_compares_devices():
    other = open_device("opencl:intel").name
    rows = run(SAXPY, f"--global 64 ones range 2 64 --bench --device cpu --device {other} --json").json["devices"]
    assert [(row["device"], row["results"]) for row in rows] == [("cpu", "the reference"), (other, "identical")]
    assert all(0 < row["best_seconds"] <= row["median_seconds"] for row in rows)


@pytest.mark.parametrize(
    ("device", "options", "printed"),
    [("cpu", [], "got 7\n"), ("opencl:intel", [], "got 7\n"), ("cpu", ["--bench"], "")],
    ids=["through-python", "through-c", "bench"],
)
def test_printf_stays_out_of_json(device, options, printed):
    module = compile_opencl('kernel void k(int n) { printf("got %d\\n", n); }')
    line = ["run", "-", "--global", "1", "7", "--json", "--device", open_device(device).name, *options]
    done = run_cli_process(*line, stdin=bytes(module))
    assert isinstance(done.json, dict)
    assert done.err == printed


def test_devices():
    listed = run_cli("devices", "--json").json["devices"]
    assert [row["name"] for row in listed if row["usable"]] == [device.name for device in anyspv.devices()]
    assert "1.0 to 1.6" in run_cli("devices").out
