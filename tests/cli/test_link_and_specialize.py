import pytest
from support.cli import run_cli
from support.kernels import kernel
from support.linking import trace, unit
from support.outside import PORTABILITY

import anyspv

SAMPLES = PORTABILITY / "variants"


@pytest.fixture(autouse=True)
def modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, functions in {
        "main": {"main": (1, "f")},
        "f": {"f": (2,)},
        "fast": {"f": (3,)},
        "nv": {"f": (4,)},
    }.items():
        (tmp_path / f"{name}.spv").write_bytes(bytes(unit(name, functions)))


LINK = ["link", "main.spv", "--variant", "fast.spv", "x86_64+avx2", "f.spv", "--variant=nv.spv", "gpu/nvidia>=sm80"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], 133),
        (["--env", "opencl2.1"], 122),
        (["--fnvar-target=4", "--fnvar-features=1", "--fnvar-features=11"], 133),
        (["--fnvar-target", "nvptx64", "--fnvar-arch", "sm90"], 144),
        (["--fnvar-target=8", "--fnvar-category=2", "--fnvar-family=3", "--fnvar-arch=8"], 122),
    ],
)
def test_link_pipes_into_specialize(options, expected):
    linked = run_cli(*LINK, "-o", "-")
    assert trace(run_cli("specialize", "-", *options, "-o", "-", stdin=linked.data).data) == expected


def test_a_device_is_an_environment_and_reports_name_the_variants():
    assert run_cli(*LINK, "-o", "all.spv").status == 0
    assert trace(run_cli("specialize", "all.spv", "--env", "cpu", "-o", "-").data) == trace("all.spv")
    assert "gpu/nvidia>=sm80 and not fast.spv" in run_cli("info", "all.spv").out
    assert "base, because the device lacks x86_64+avx2" in run_cli("check", "all.spv", "--env", "opencl2.1").out


def test_spirv_links_command_line():
    files = [SAMPLES / f"{name}.spv" for name in ("base", "avx2", "nvidia")]
    tables = ["--fnvar-targets", SAMPLES / "targets.csv", "--fnvar-architectures", SAMPLES / "architectures.csv"]
    others = ["--fnvar-capabilities", "--use-highest-version", "--allow-pointer-mismatch", "--target-env", "spv1.6"]
    assert run_cli("link", *files, *tables, *others, "-o", "all.spv").status == 0
    variants = run_cli("info", "all.spv", "--json").out
    assert "nvptx64 and gpu/nvidia>=sm80 and Addresses+Kernel+Float16Buffer+Int64" in variants


def test_spec_values_by_id_and_name():
    module = kernel(
        "%sum = OpSelect %long %on %size %long_0\nOpStore %out %sum",
        "global_long out",
        declarations="%size = OpSpecConstant %long 1\n%on = OpSpecConstantFalse %bool",
        annotations='OpName %size "SIZE"\nOpDecorate %size SpecId 0\nOpDecorate %on SpecId 1',
    )
    done = run_cli("specialize", "-", "--spec", "SIZE=0x20", "--spec", "1=True", "-o", "-", stdin=bytes(module))
    assert trace(done.data) == 32 and not anyspv.load(done.data).spec_constants


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["link", "main.spv"], 1, "'f' in main.spv"),
        (["link", "main.spv", "f.spv", "fast.spv"], 1, "'f' in f.spv and fast.spv"),
        (["link", "main.spv", "absent.spv"], 1, "absent.spv"),
        (["link", "main.spv", "--variant", "f.spv"], 2, "condition"),
        (["link", "main.spv", "--variant", "f.spv", "avx2"], 2, "x86_64+avx2"),
        (["link"], 2, "nothing to link"),
        (["specialize", "f.spv", "--spec", "3"], 2, "ID=VALUE"),
        (["specialize", "f.spv", "--fnvar-target", "vax"], 2, "no target"),
    ],
)
def test_a_failure_leaves_the_output_alone(arguments, status, message, tmp_path):
    (tmp_path / "out.spv").write_text("precious")
    done = run_cli(*arguments, "-o", "out.spv")
    assert (done.status, (tmp_path / "out.spv").read_text()) == (status, "precious")
    assert message in done.err
