import numpy as np
import pytest
from support.devices import device_fixture
from support.kernels import kernel, kernel_text
from support.linking import opcodes, trace, unit, unit_text
from support.outside import YARDSTICK, compile_opencl, spirv_val

import anyspv
from anyspv import ArgumentError, InvalidModuleError, link
from anyspv.spirv.assembler import assemble

device = device_fixture(["cpu", "opencl:intel", "opencl:portable"])

MAIN = unit("main", {"main": (1, "f", "v")})
F, V = unit("f", {"f": (2, "v")}), unit("v", {"v": (3,)})


def once(name, tag):
    return unit(name, {"v": (tag,)}, linkage="LinkOnceODR")


LINKS = [
    pytest.param([MAIN, F, V], 12323, id="chain"),
    pytest.param([V, F, MAIN], 12323, id="kernel-last"),
    pytest.param([MAIN, F, once("a", 4), once("b", 5)], 12424, id="first-linkonce-wins"),
    pytest.param([MAIN, F, once("a", 4), V], 12323, id="export-beats-linkonce"),
    pytest.param([MAIN, F, V, unit("spare", {"g": (4, "missing")})], 12323, id="unused-import"),
    pytest.param([MAIN, F, V, unit("own", {"f": (9,)}, linkage="")], 12323, id="static-namesake"),
    pytest.param([MAIN, unit("f", {"f": (2, "v")}, version=(1, 5)), V], 12323, id="mixed-versions"),
]


@pytest.mark.parametrize(("modules", "expected"), LINKS)
def test_calls_reach_their_definitions(modules, expected):
    linked = link(modules)
    assert trace(linked) == expected
    assert linked.version == max(module.version for module in modules)
    assert opcodes(linked).count("OpTypeInt") == 1
    assert opcodes(linked).count("OpFunction") == 3
    assert "Linkage" not in linked.capabilities and not linked.extensions


@pytest.mark.parametrize(("modules", "expected"), LINKS)
def test_results_are_valid(modules, expected):
    spirv_val(link(*modules))


@pytest.mark.parametrize(
    ("modules", "error", "message"),
    [
        pytest.param([], ArgumentError, "nothing to link", id="nothing"),
        pytest.param([MAIN], InvalidModuleError, "nowhere: 'f' in main.spv; 'v' in main.spv", id="unresolved"),
        pytest.param([MAIN, F], InvalidModuleError, "'v' in f.spv; 'v' in main.spv", id="unresolved-in-both"),
        pytest.param(
            [MAIN, F, V, unit("w", {"v": (4,)})], InvalidModuleError, "twice: 'v' in v.spv and w.spv", id="twice"
        ),
        pytest.param(
            [MAIN, F, V, unit("b", {"main": (4,)})],
            InvalidModuleError,
            "'main' in main.spv and b.spv",
            id="kernel-twice",
        ),
        pytest.param([MAIN, F, unit("v", {"v": (3, "f")})], InvalidModuleError, "recurs", id="recursion"),
        pytest.param(
            [MAIN, V, assemble(unit_text({"v": (2,)}).replace('"v"', '"f"'), "odd.spv")],
            InvalidModuleError,
            r"uses 'f' as long\(global long\*\), and odd.spv has void\(global long\*\)",
            id="another-signature",
        ),
        pytest.param(
            [MAIN, assemble(unit_text({"v": (2,)}).replace("Physical64", "Physical32"))],
            anyspv.Error,
            "Physical32",
            id="another-pointer-size",
        ),
    ],
)
def test_refusals_name_symbols_and_files(modules, error, message):
    with pytest.raises(error, match=message):
        link(modules)


def test_a_library_keeps_its_exports_and_open_imports():
    library = link(F, unit("g", {"g": (4, "v")}), library=True)
    assert [len(function.blocks) for function in library.functions.values()] == [0, 1, 1]
    assert trace(link(unit("main", {"main": (1, "f", "g")}), library, V)) == 1232434
    spirv_val(library)


def test_partial_linkage_leaves_imports_but_no_exports():
    partial = link(MAIN, F, allow_unresolved=True)
    assert trace(link(partial, V, unit("other", {"f": (9,)}))) == 12323


def library_of(**parts):
    text = kernel_text(**parts).partition("%main = OpFunction")[0]
    return assemble("\n".join(line for line in text.splitlines() if "%main " not in line))


@pytest.mark.parametrize("version", [(1, 0), (1, 4)])
@pytest.mark.parametrize("seen_as", ["long", "array2_long"])
def test_an_imported_variable_is_the_exported_one(seen_as, version):
    user = kernel(
        """%at = OpLoad %global_long %pointer
        %value = OpLoad %long %at
        OpStore %out %value""",
        "global_long out",
        declarations=f"""%shared = OpVariable %global_{seen_as} CrossWorkgroup
        {"" if seen_as == "long" else "%first = OpSpecConstantOp %global_long Bitcast %shared"}
        %pointer = OpVariable %global_global_long CrossWorkgroup {"%shared" if seen_as == "long" else "%first"}""",
        annotations='OpDecorate %shared LinkageAttributes "shared" Import',
    )
    owner = library_of(
        declarations="%shared = OpVariable %global_long CrossWorkgroup %long_77",
        annotations='OpDecorate %shared LinkageAttributes "shared" Export',
    )
    linked = link(user, owner.rewritten(owner.instructions, version))
    assert trace(linked) == 77
    spirv_val(linked)


def test_equal_private_variables_stay_apart():
    def counter(name):
        return kernel(
            """%old = OpLoad %long %count
            %new = OpIAdd %long %old %long_1
            OpStore %count %new
            OpStore %out %new""",
            "global_long out",
            declarations="%count = OpVariable %global_long CrossWorkgroup %long_0",
            name=name,
        )

    program, out = anyspv.build(link(counter("a"), counter("b"))), np.zeros(1, np.int64)
    for name in "aab":
        program[name](out, global_size=1)
    assert out[0] == 1


def test_linkage_given_through_a_decoration_group():
    marks = "%group = OpDecorationGroup\nOpGroupDecorate %group %v"
    text = unit_text({"v": (3,)}, annotations=marks).replace("OpDecorate %v LinkageAttributes", "OpDecorate %v Link")
    text = text.replace('OpDecorate %v Link "v" Export', "").replace(
        "%group =", 'OpDecorate %group LinkageAttributes "v" Export\n%group ='
    )
    assert trace(link(MAIN, F, assemble(text))) == 12323


def test_an_instruction_that_the_later_version_dropped_is_replaced():
    old = kernel("%same = OpLessOrGreater %bool %float_1 %float_2", name="old", version=(1, 0))
    linked = link(old, kernel(version=(1, 6)))
    assert "OpFOrdNotEqual" in opcodes(linked)
    spirv_val(linked)


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-g",)], ids=["O2", "O0", "debug"])
def test_separately_compiled_code_with_other_pointee_types(flags, device):
    main = """typedef struct { float x; int n; } Pair;
        global float *bump(global Pair *pairs, int i);
        extern constant int steps[3];
        kernel void run(global Pair *pairs) { int i = get_global_id(0); *bump(pairs, i) += steps[i]; }"""
    library = """typedef struct { float x; int n; } Pair;
        constant int steps[3] = {10, 20, 30};
        global float *bump(global Pair *pairs, int i) { pairs[i].n += get_global_id(0); return &pairs[i].x; }"""
    linked = link(compile_opencl(main, *flags), compile_opencl(library, *flags))
    pairs = np.array([(0.5, 1)] * 3, [("x", "f4"), ("n", "i4")])
    anyspv.build(linked, device)["run"](pairs, global_size=3)
    assert pairs.tolist() == [(10.5, 1), (20.5, 2), (30.5, 3)]
    spirv_val(linked)


def test_kernels_from_different_compilers_share_one_module(device):
    linked = link(YARDSTICK / "kernels/saxpy.llvm23.spv", YARDSTICK / "kernels/reduce.O0.spv")
    y = np.ones(8, np.float32)
    anyspv.build(linked, device)["saxpy"](y, np.arange(8, dtype=np.float32), 2, 8, global_size=8)
    assert y.tolist() == [1 + 2 * n for n in range(8)]
    assert set(linked.kernels) == {"saxpy", "reduce"}
    spirv_val(linked)
