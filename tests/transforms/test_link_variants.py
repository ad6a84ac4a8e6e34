import random
from dataclasses import replace

import numpy as np
import pytest
from support.devices import device_fixture
from support.examples import EXAMPLES
from support.kernels import kernel
from support.linking import expected_trace, opcodes, trace, unit
from support.outside import PORTABILITY, compile_opencl, run_tool, spirv_val

import anyspv
from anyspv import ArgumentError, InvalidModuleError, UnsupportedError, link, specialize
from anyspv.environments.host import host_identity
from anyspv.spirv.grammar import Op
from anyspv.transforms.variants.catalogue import list_variants

device = device_fixture(["cpu", "opencl:intel", "opencl:portable"])

SAMPLES = PORTABILITY / "variants"
HOST = host_identity().target
# By number, as llvm-spirv takes them: target, features, category, family, architecture.
DEVICES = {
    "sse2": (4, "5", 1, 1, 1),
    "avx2": (4, "5,11", 1, 1, 5),
    "avx512": (4, "5,11,12", 1, 1, 12),
    "sm75": (8, "0", 2, 3, 8),
    "sm90": (8, "0", 2, 3, 13),
    "arm": (2, "4", 1, 4, 16),
}
# Given an architecture, llvm-spirv forgets to compare the category and family. These conditions also name a target.
WITH_TARGETS = {
    "x86_64+avx2": {"avx2", "avx512"},
    "x86_64+avx512f": {"avx512"},
    "x86_64": {"sse2", "avx2", "avx512"},
    "nvptx64 and gpu/nvidia>=sm80": {"sm90"},
    "nvptx64 or arm64+neon": {"sm75", "sm90", "arm"},
    "x86_64 and cpu/intel>nhm and cpu/intel<=skl": {"avx2"},
}
CONDITIONS = WITH_TARGETS | {"gpu/nvidia>=sm80": {"sm90"}, "not gpu": {"sse2", "avx2", "avx512", "arm"}}
BASE = unit("base", {"main": (1, "f", "v"), "f": (2,), "v": (3,)})


def on(module, name, **options):
    selectors = zip(("target", "features", "category", "family", "architecture"), DEVICES[name], strict=True)
    return specialize(module, **dict(selectors), **options)


def by_llvm_spirv(module, name, folder):
    flags = zip(("target", "features", "category", "family", "arch"), DEVICES[name], strict=True)
    flags = [f"--fnvar-{flag}={value}" for flag, value in flags] + [f"--fnvar-spv-out={folder / 'out.spv'}"]
    (folder / "in.spv").write_bytes(bytes(module))
    run_tool("llvm-spirv-19", "-r", "--fnvar-spec-enable", *flags, folder / "in.spv", "-o", folder / "out.bc")
    return anyspv.load(folder / "out.spv")


def random_case(seed, conditions=CONDITIONS):
    """A linked module, and the trace that each device must give."""
    rng = random.Random(seed)
    names = ["main", "f", "v", "g", "v2"]

    def function(name):
        later = names[names.index(name) + 1 :]
        return (rng.randrange(1, 10), *rng.sample(later, min(len(later), rng.randrange(3))))

    base = {name: function(name) for name in names} | {"main": (1, *names[1:])}
    variants = []
    for _ in range(rng.randrange(1, 5)):
        own = rng.sample(names, rng.choice([1, 1, 2, 5]))
        like = rng.choice([base, *(functions for functions, _ in variants)])
        functions = {name: like[name] if name in like and rng.random() < 0.4 else function(name) for name in own}
        variants.append((functions, rng.choice(list(conditions))))
    expected = {}
    for name in DEVICES:
        chosen = {}
        for functions, condition in variants:
            if name in CONDITIONS[condition] and not chosen.keys() & functions.keys():
                chosen |= functions
        expected[name] = expected_trace(base | chosen)
    pairs = [(unit(f"v{n}", functions), condition) for n, (functions, condition) in enumerate(variants)]
    return link(unit("base", base), variants=pairs), expected


@pytest.mark.parametrize("seed", range(20))
def test_each_specialisation_behaves_as_the_modules_it_came_from(seed):
    linked, expected = random_case(seed)
    results = {name: on(linked, name) for name in DEVICES}
    traces = {module: trace(module) for module in set(results.values())}
    assert {name: traces[module] for name, module in results.items()} == expected
    for name, module in results.items():
        assert opcodes(module).count("OpEntryPoint") == 1 and not module.extensions
        # Deciding the target first, and the rest later, comes to the same.
        assert on(specialize(linked, target=DEVICES[name][0], partial=True), name) == module


@pytest.mark.parametrize("seed", range(20, 28))
def test_khronos_tools_accept_the_module_and_choose_alike(seed, tmp_path):
    linked, expected = random_case(seed, WITH_TARGETS)
    name = list(DEVICES)[seed % len(DEVICES)]
    for module in (linked, on(linked, name), specialize(linked, target=DEVICES[name][0], partial=True)):
        spirv_val(module)
    assert trace(by_llvm_spirv(linked, name, tmp_path)) == expected[name]


def test_llvm_spirv_can_remove_a_function_that_calls_variants(tmp_path):
    variants = {unit("whole", {"main": (5, "f"), "f": (6,)}): "arm64", unit("part", {"f": (4,)}): "x86_64"}
    linked = link(BASE, variants=variants)
    assert [trace(by_llvm_spirv(linked, name, tmp_path)) for name in ("arm", "avx2", "sm90")] == [566, 1443, 1223]


def tag(module, device="cpu"):
    y, x = np.ones(9, np.float32), np.arange(9, dtype=np.float32)
    anyspv.build(module, device)["saxpy"](y, x, 2, 8, global_size=8)
    assert y[:8].tolist() == [1 + 2 * n for n in range(8)]
    return y[8]


def linked_samples():
    files = [SAMPLES / f"{name}.spv" for name in ("base", "avx2", "nvidia")]
    return link(files, targets=SAMPLES / "targets.csv", architectures=SAMPLES / "architectures.csv", capabilities=True)


SAMPLE_LINKS = pytest.mark.parametrize(
    "make", [lambda: SAMPLES / "linked.spv", linked_samples], ids=["spirv-link", "ours"]
)


@SAMPLE_LINKS
def test_a_cpu_gets_the_variant_for_its_features(make, device):
    avx2 = "avx2" in host_identity().features
    assert tag(make(), device) == (2 if avx2 else 1)
    choice = anyspv.build(make(), device).variant
    assert choice.name == ("avx2.spv" if avx2 else "base.spv")
    assert "x86_64+avx2" in choice.reason


@SAMPLE_LINKS
@pytest.mark.parametrize(("name", "expected"), [("sm90", 3), ("sm75", 1), ("avx2", 2), ("sse2", 1)])
def test_the_samples_specialise_for_each_device(make, name, expected):
    assert tag(on(make(), name)) == expected
    spirv_val(on(make(), name))


def test_our_module_is_valid_and_smaller_than_spirv_links():
    assert len(bytes(linked_samples())) < (SAMPLES / "linked.spv").stat().st_size
    spirv_val(linked_samples())


def test_shared_code_calls_the_variants_of_one_function():
    linked = link(
        BASE, variants={unit("wide", {"f": (5,)}): "x86_64+avx512f", unit("fast", {"f": (4,)}): "x86_64+avx2"}
    )
    assert [opcodes(linked).count(op) for op in ("OpEntryPoint", "OpFunction", "OpConditionalCopyObjectINTEL")] == [
        1,
        5,
        1,
    ]
    assert [trace(on(linked, name)) for name in ("avx512", "avx2", "sse2")] == [1553, 1443, 1223]
    assert [tuple(variant) for variant in list_variants(linked)] == [
        ("wide.spv", "x86_64+avx512f", ("f",)),
        ("fast.spv", "x86_64+avx2 and not wide.spv", ("f",)),
        ("base.spv", "not (wide.spv or fast.spv)", ("f",)),
    ]


def test_what_variants_share_is_stored_once():
    variants = [(unit(name, {"f": (tag, "g"), "g": (7,)}), name) for name, tag in (("x86_64", 4), ("arm64", 5))]
    linked = link(BASE, variants=variants)
    assert list(linked.names.values()).count("g") == 1
    assert ["g" in on(linked, name).names.values() for name in ("avx2", "arm", "sm90")] == [True, True, False]


def test_a_variant_may_replace_a_static_function():
    base = unit("base", {"main": (1, "f"), "f": (2,)}, linkage="")
    assert trace(on(link(base, variants={unit("fast", {"f": (4,)}, linkage=""): "x86_64"}), "avx2")) == 144


def test_a_variants_own_linkonce_helper_replaces_nothing():
    base = unit("base", {"main": (1, "f", "g"), "f": (2,), "g": (3,)}, linkage="LinkOnceODR")
    fast = unit("fast", {"f": (4, "g"), "g": (5,)}, linkage="LinkOnceODR")
    assert trace(on(link(base, variants={fast: "x86_64"}), "avx2")) == 1455433


@pytest.mark.parametrize("callee", ["f", "v"])
def test_a_function_without_a_base_is_an_error_where_no_variant_applies(callee):
    linked = link(unit("base", {"main": (1, callee)}), variants={unit("fast", {callee: (4,)}): "x86_64"})
    assert str(trace(on(linked, "avx2"))).startswith("14")
    with pytest.raises(UnsupportedError, match="none of its conditions is true: the device lacks x86_64"):
        on(linked, "arm")


def test_variants_need_no_base():
    linked = link(variants={unit("a", {"main": (4,)}): "x86_64", unit("b", {"main": (5,)}): "arm64"})
    assert trace(on(linked, "arm")) == 5
    with pytest.raises(UnsupportedError, match=r"no kernel .* lacks x86_64; .* lacks arm64"):
        on(linked, "sm90")


@pytest.mark.parametrize("variant", [{"main": (4,)}, {"f": (4,)}], ids=["kernel", "function"])
def test_rows_for_the_base_limit_its_devices(variant, tmp_path):
    (tmp_path / "t.csv").write_text("module,target,features\nbase.spv,x86_64,\nnv.spv,nvptx64,\n")
    linked = link(BASE, unit("nv", variant), targets=tmp_path / "t.csv")
    assert [trace(on(linked, name)) for name in ("avx2", "sm90")] == [1223, 4 if "main" in variant else 1443]
    with pytest.raises(UnsupportedError, match="no kernel"):
        on(linked, "arm")


def test_a_library_of_variants_exports_the_chosen_one():
    library = link(unit("plain", {"f": (2,)}), variants={unit("fast", {"f": (4,)}): "x86_64"}, library=True)
    main = unit("main", {"main": (1, "f")})
    assert [trace(link(main, on(library, name))) for name in ("avx2", "arm")] == [144, 122]
    spirv_val(library)


@pytest.mark.parametrize("version", [(1, 0), (1, 4)])
def test_a_variable_may_have_variants(version):
    def table(value, body=""):
        marks = 'OpDecorate %table LinkageAttributes "table" Export'
        declared = f"%table = OpVariable %constant_long UniformConstant %long_{value}"
        name = "main" if body else "other"
        parts = {"declarations": declared, "annotations": marks, "interface": "%table" * (version >= (1, 4))}
        return kernel(body, "global_long out", name=name, version=version, **parts)

    linked = link(table(7, "%value = OpLoad %long %table\nOpStore %out %value"), variants={table(8): "arm64"})
    assert [trace(on(linked, name)) for name in ("avx2", "arm")] == [7, 8]
    for module in (linked, on(linked, "arm")):
        spirv_val(module)


def assembly_kernel(text, target):
    return kernel(
        "%value = OpAsmCallINTEL %long %code\nOpStore %out %value",
        "global_long out",
        declarations=f"""%machine = OpAsmTargetINTEL "{target}"
        %signature = OpTypeFunction %long
        %code = OpAsmINTEL %long %signature %machine "{text}" "=r" """,
        capabilities=["AsmINTEL"],
        extensions=["SPV_INTEL_inline_assembly"],
    )


FOREIGN = {
    "assembly": assembly_kernel("mov.u64 $0, %clock64;", "nvptx64-nvidia-cuda"),
    "matrix-type": kernel(
        "%payload = OpUndef %vendor",
        "global_long out",
        declarations="%vendor = OpTypeCooperativeMatrixKHR %float %int_3 %int_8 %int_8 %int_0",
        capabilities=["CooperativeMatrixKHR"],
        extensions=["SPV_KHR_cooperative_matrix"],
    ),
}


@pytest.mark.parametrize("foreign", FOREIGN.values(), ids=FOREIGN)
@pytest.mark.parametrize("in_base", [False, True], ids=["in-variant", "in-base"])
def test_what_only_one_target_understands_leaves_the_others_alone(foreign, in_base, device):
    linked = link(foreign, variants={BASE: "cpu"}) if in_base else link(BASE, variants={foreign: "nvptx64"})
    assert trace(linked, device=device) == 1223
    here, there = specialize(linked, device.environment), on(linked, "sm90")
    assert (here.extensions, there.extensions) == (frozenset(), foreign.extensions)
    assert here.capabilities <= BASE.capabilities and foreign.capabilities - {"Linkage"} <= there.capabilities
    assert anyspv.check(linked, device.environment).ok
    for module in (linked, here, there):
        spirv_val(module)


def test_inline_assembly_that_is_wrong_gets_an_error():
    triple = {"x86_64": "x86_64", "arm64": "aarch64"}[HOST]
    variants = {assembly_kernel("no_such_instruction $0", f"{triple}-unknown-linux-gnu"): HOST}
    with pytest.raises(anyspv.UnsupportedError, match=r"(?s)the assembler failed.*no_such_instruction"):
        trace(link(BASE, variants=variants))


def test_inline_assembly_for_the_host_runs():
    variants = {
        assembly_kernel("movq $$42, $0", "x86_64-unknown-linux-gnu"): "x86_64",
        assembly_kernel("mov $0, #42", "aarch64-unknown-linux-gnu"): "arm64",
    }
    assert trace(link(BASE, variants=variants)) == (42 if HOST in ("x86_64", "arm64") else 1223)


def test_capabilities_choose_between_modules():
    double = unit("double", {"f": (4,)}, capabilities=["Float64"])
    linked, env = link(BASE, double, capabilities=True), anyspv.device("cpu").environment
    lacking = specialize(linked, replace(env, capabilities=env.capabilities - {"Float64"}))
    assert (trace(linked), trace(lacking)) == (1443, 1223)
    assert "Float64" in specialize(linked, env).capabilities - lacking.capabilities


def test_compiled_variants_of_one_function(device):
    def compiled(value, with_kernel):
        source = f"__attribute__((noinline)) long tag(global long *out) {{ out[0] *= 10; return {value}; }}"
        return compile_opencl(
            source + "kernel void run(global long *out) { *out = 1; long n = tag(out); *out += n; }" * with_kernel
        )

    linked = link(compiled(2, True), variants=[(compiled(3, False), "gpu"), (compiled(4, True), "cpu")])
    assert trace(linked, "run", device=device) == 14
    assert Op.ConditionalCopyObjectINTEL.name in opcodes(linked)
    spirv_val(linked)


@pytest.mark.parametrize(
    ("variants", "error", "message"),
    [
        pytest.param(
            {unit("idle", {"g": (4,)}): "x86_64"}, InvalidModuleError, "(?s)idle.spv.*noinline", id="replaces-nothing"
        ),
        pytest.param(
            {kernel(parameters="int n"): "x86_64"}, InvalidModuleError, "same parameters", id="other-parameters"
        ),
        pytest.param({unit("v", {"f": (4, "h")}): "x86_64"}, InvalidModuleError, "'h' in v.spv", id="unresolved"),
        pytest.param([BASE], ArgumentError, "no condition", id="no-condition"),
        pytest.param([(BASE, "x86_64")] * 257, ArgumentError, "limit is 256", id="too-many"),
    ],
)
def test_refusals(variants, error, message):
    with pytest.raises(error, match=message):
        link(BASE, variants=variants)


def test_the_manuals_example_agrees_with_its_base_and_with_double_precision():
    base = [EXAMPLES / "variants/horner.spv", EXAMPLES / "variants/split.spv"]
    linked = link(base, variants={EXAMPLES / "variants/fused.spv": "x86_64+fma or arm64 or gpu"})
    # (x - 1)^5 near its root, where plain single precision gets no digit right.
    coefficients, x = np.float32([1, -5, 10, -10, 5, -1]), np.linspace(1.02, 1.04, 64, dtype=np.float32)
    results = [np.zeros_like(x), np.zeros_like(x)]
    for y, name in zip(results, ("sse2", "arm"), strict=True):
        anyspv.build(on(linked, name))["horner"](y, x, coefficients, 6, global_size=64)
    assert np.array_equal(*results)
    assert np.allclose(results[0], (x.astype(float) - 1) ** 5, rtol=1e-3, atol=0)


def _random_variants(chance, names, label):
    chosen = chance.sample(sorted(CONDITIONS), chance.randint(0, 3))
    parts = [{name: (chance.randint(4, 9),) for name in chance.sample(names, chance.randint(1, 2))} for _ in chosen]
    return [(unit(f"{label}{n}", part), when) for n, (part, when) in enumerate(zip(parts, chosen, strict=True))]


@pytest.mark.parametrize("seed", range(12))
def test_linking_again_gives_each_device_the_link_of_what_it_gets(seed):
    chance = random.Random(seed)
    first = link(unit("a", {"f": (2,), "v": (3,)}), variants=_random_variants(chance, ["f", "v"], "a"))
    second = link(unit("b", {"g": (2,), "w": (3,)}), variants=_random_variants(chance, ["g", "w"], "b"))
    main, added = unit("main", {"main": (1, "f", "v", "g", "w")}), _random_variants(chance, ["f", "g"], "c")
    whole = link(main, first, second, variants=added)
    for name in DEVICES:
        spirv_val(own := on(whole, name))
        assert trace(own) == trace(on(link(main, on(first, name), on(second, name), variants=added), name)), name


def test_a_second_link_keeps_names_and_shares_code():
    fast = link(unit("slow", {"f": (2, "g"), "g": (3,)}), variants={unit("fast", {"g": (4,)}): "x86_64 or arm64"})
    whole = link(unit("main", {"main": (1, "f", "h"), "h": (5,)}), fast)
    assert list_variants(whole)[0][:2] == ("fast.spv", "x86_64 or arm64")
    assert [trace(on(whole, name)) for name in ("avx2", "sm90")] == [1244255, 1233255]
    assert opcodes(whole).count("OpFunction") == 7  # h is there once


def test_a_multi_target_module_can_be_a_variant():
    inner = link(unit("any", {"f": (4,)}), variants={unit("wide", {"f": (5,)}): "x86_64+avx512f"})
    whole = link(BASE, variants={inner: "x86_64"})
    assert [trace(on(whole, name)) for name in ("avx512", "avx2", "arm")] == [1553, 1443, 1223]


def test_spirv_links_module_takes_another_kernel():
    whole, linked = link(SAMPLES / "linked.spv", BASE), anyspv.load(SAMPLES / "linked.spv")
    for name in DEVICES:
        assert set(on(whole, name).kernels) == {"main", *on(linked, name).kernels}
        assert trace(on(whole, name)) == 1223


@pytest.mark.parametrize("foreign", FOREIGN.values(), ids=FOREIGN)
def test_only_what_the_extension_allows_has_a_condition(foreign):
    linked = link(BASE, variants={foreign: "nvptx64"})
    marked = (
        inst.operands[0] for inst in linked.with_opcode(Op.Decorate) if inst.operands[1].name == "ConditionalINTEL"
    )
    names = {linked.definitions[each].op.name[2:] for each in marked}
    others = {name for name in names if not name.startswith(("Type", "Constant", "SpecConstant"))}
    assert "Function" in names and others <= {"Function", "FunctionCall", "Variable", "ExtInstImport"}
