"""The engine: verdicts, findings, kernels set aside, and whole suites of modules."""

import random
import re
import warnings
from dataclasses import replace

import numpy as np
import pytest
from support.fitting import assert_computes, fitted, target, uses
from support.kernels import kernel, kernel_text
from support.outside import PORTABILITY, ROOT, YARDSTICK, conformance_files

import anyspv
from anyspv.environments.model import KNOWN_QUIRKS, Identity, Limits
from anyspv.spirv.grammar import Op
from anyspv.spirv.parsing import parse_text
from anyspv.transforms.retarget.quirks import QUIRKS
from anyspv.transforms.retarget.rules import RULES

NO_DOUBLE = anyspv.environment("opencl2.1")
DOUBLE = "%wide = OpFConvert %double %float_1\n%narrow = OpFConvert %float %wide\nOpStore %{} %narrow"
WIDE_FUNCTION = f"""
    %wide_kernel = OpFunction %void None %main_type
    %to = OpFunctionParameter %global_float
    %start = OpLabel
    {DOUBLE.format("to")}
    OpReturn
    OpFunctionEnd
"""


def two_kernels():
    text = kernel_text("OpStore %out %float_2", "global_float out", functions=WIDE_FUNCTION)
    return anyspv.load(text.replace("OpEntryPoint", 'OpEntryPoint Kernel %wide_kernel "wide"\nOpEntryPoint').encode())


def test_a_module_that_fits_is_the_same_object():
    module = kernel("%unused = OpIAdd %int %int_1 %int_2", capabilities=["Vector16"], version=(1, 4))
    report = anyspv.check(module, "opencl3.1")
    assert (report.verdict, report.ok, report.findings) == ("runs as is", True, ())
    assert anyspv.retarget(module, "opencl3.1") is module


def test_a_declaration_without_a_use_does_not_block():
    module = kernel(declarations="%spare = OpConstant %double 1", **uses("Float64", "SPV_KHR_expect_assume"))
    assert anyspv.check(module, NO_DOUBLE).verdict == "runs after retargeting"
    after = fitted(module, NO_DOUBLE)
    assert (after.capabilities, after.extensions) == ({"Addresses", "Kernel"}, set())


def test_half_arithmetic_under_float16_buffer_is_left_alone_where_it_runs():
    text = kernel_text("%b = OpFAdd %half %a %a", "half a").replace(
        "OpCapability Float16", "OpCapability Float16Buffer"
    )
    assert anyspv.check(text.encode(), "opencl2.1+fp16").verdict == "runs as is"
    fitted(anyspv.load(text.encode()), NO_DOUBLE, "half")


def test_a_use_without_a_declaration_is_found():
    module = anyspv.load(
        kernel_text(DOUBLE.format("out"), "global_float out").replace("OpCapability Float64", "").encode()
    )
    assert anyspv.check(module, NO_DOUBLE).verdict == "cannot run"
    assert "Float64" in fitted(module, anyspv.environment("opencl2.1+fp64"), "faults").capabilities


def test_a_refusal_names_instruction_kernel_cause_and_remedy():
    report = anyspv.check(two_kernels(), NO_DOUBLE)
    (finding,) = [each for each in report.findings if each.effect == "refused"]
    assert (report.verdict, report.ok, list(report.refused), finding.kernels) == (
        "cannot run",
        False,
        ["wide"],
        ("wide",),
    )
    assert re.search(r"line \d+.*OpTypeFloat 64", finding.instruction)
    assert "opencl2.1 lacks Float64" in finding.cause
    assert "32-bit floats" in finding.remedy


def test_a_double_kernel_does_not_block_the_other():
    with pytest.warns(UserWarning, match="(?s)wide.*Float64"):
        after = anyspv.retarget(two_kernels(), NO_DOUBLE)
    assert (list(after.kernels), "Float64" in after.capabilities) == (["main"], False)
    out = np.zeros(1, "f4")
    anyspv.build(after)["main"](out, global_size=1)
    assert out.tolist() == [2]


def test_kernels_that_are_named_must_fit():
    with warnings.catch_warnings(action="error"):
        assert list(anyspv.retarget(two_kernels(), NO_DOUBLE, kernels=["main"]).kernels) == ["main"]
    with pytest.raises(anyspv.UnsupportedError, match="Float64"):
        anyspv.retarget(two_kernels(), NO_DOUBLE, kernels=["main", "wide"])
    with pytest.raises(anyspv.ArgumentError, match="no kernel named 'other'"):
        anyspv.retarget(two_kernels(), NO_DOUBLE, kernels=["other"])


def test_an_export_that_no_kernel_calls_does_not_block():
    exported = 'OpDecorate %wide_kernel LinkageAttributes "helper" Export'
    module = kernel("", "global_float out", functions=WIDE_FUNCTION, annotations=exported)
    assert fitted(module, NO_DOUBLE, "dead-code").exports == set()
    assert fitted(module, target(without=["Linkage"]), "dead-code").exports == set()


@pytest.mark.parametrize(
    "branch",
    ["OpSelectionMerge %after None\nOpBranchConditional %false %precise %after", "OpSwitch %int_2 %precise 2 %after"],
    ids=["if", "switch"],
)
def test_code_behind_a_constant_does_not_block(branch):
    body = f"""
        {branch}
        %precise = OpLabel
        %wide = OpFConvert %double %a
        %narrow = OpFConvert %float %wide
        OpBranch %after
        %after = OpLabel
        %r = OpPhi %float %narrow %precise %float_7 %entry
    """
    assert_computes(np.float32([7, 7]), body, [np.float32([1, 2])], "dead-code", NO_DOUBLE)


LOCAL = {"declarations": "%tile = OpVariable %local_array64_int Workgroup"}
BEYOND = {
    "work-group": (kernel(modes="OpExecutionMode %main LocalSize 8 8 2"), {"max_work_group_size": 127}, "8, 8, 2"),
    "dimension": (kernel(modes="OpExecutionMode %main LocalSize 1 1 65"), {"max_local_size": (64, 64, 64)}, "1, 1, 65"),
    "arguments": (kernel("", "long a, char b"), {"argument_bytes": 8}, "9 bytes"),
    "local-memory": (kernel("OpStore %tile %null_array64_int", **LOCAL), {"local_memory_bytes": 255}, "256 bytes"),
    "sub-group": (
        kernel(modes="OpExecutionMode %main SubgroupSize 16", **uses("SubgroupDispatch")),
        {"subgroup_sizes": (8, 32)},
        "sub-groups of 16",
    ),
}


@pytest.mark.parametrize(("module", "limits", "cause"), BEYOND.values(), ids=BEYOND)
def test_limits(module, limits, cause):
    assert anyspv.check(module, target("1.6")).ok
    with pytest.raises(anyspv.UnsupportedError, match=cause):
        anyspv.retarget(module, target("1.6", limits=Limits(**limits)))


SUM = "%sum = OpGroupIAdd %int %int_{} Reduce %int_1"
PRINT = "%text = OpBitcast %global_char %out\n%done = OpExtInst %int %std printf %text"
REFUSED = {
    "unknown-extension": (PORTABILITY / "refused/unknown_extension.spv", "all", "SPV_ACME_made_up"),
    "import": (PORTABILITY / "refused/unresolved_import.spv", "opencl2.1", "missing_fn"),
    "embedded": (YARDSTICK / "kernels/saxpy.spv", "opencl2.1-embedded", "lacks Int64"),
    "generic": (YARDSTICK / "edges/kernels/generic_pointers.O0.spv", "opencl1.2", "lacks GenericPointer"),
    "no-sub-groups": (kernel(SUM.format(3), **uses("Groups")), "opencl2.0", "at Subgroup scope"),
    "no-collectives": (kernel(SUM.format(2), **uses("Groups")), "opencl3.1", "at Workgroup scope"),
    "addressing": (kernel(), target(addressing=frozenset({"Physical32"})), "Physical64 addressing"),
    "argument": (kernel("", "local_int tile"), target(argument_kinds=frozenset({"buffer"})), "local int. tile"),
    "tokenless-extension": (
        kernel(PRINT, "global_int out"),
        target("1.6"),
        "SPV_EXT_relaxed_printf_string_address_space",
    ),
    "disallowed-extension": (
        kernel(
            "OpControlBarrierArriveINTEL %int_2 %int_2 %int_0", **uses("SplitBarrierINTEL", "SPV_INTEL_split_barrier")
        ),
        target("1.6"),
        r"allow it with --spirv-ext=\+SPV_INTEL_split_barrier",
    ),
}


@pytest.mark.parametrize(("module", "env", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusals(module, env, cause):
    report = anyspv.check(module, env)
    assert (report.verdict, report.module) == ("cannot run", None)
    with pytest.raises(anyspv.UnsupportedError, match=cause):
        anyspv.retarget(module, env)


def test_an_extension_that_only_the_environment_knows_stays():
    env = replace(NO_DOUBLE, extensions=frozenset({"SPV_ACME_made_up"}))
    assert fitted(kernel(version=(1, 5), **uses("SPV_ACME_made_up")), env).extensions == {"SPV_ACME_made_up"}


@pytest.mark.parametrize(
    ("identity", "variant"), [(Identity(), "base"), (Identity("x86_64", frozenset({"avx2"})), "avx2")]
)
def test_the_variant_that_the_environment_gets_is_judged(identity, variant):
    module, env = anyspv.load(PORTABILITY / "modules/function_variants.spv"), replace(NO_DOUBLE, identity=identity)
    assert f"kept {variant}.spv" in str(anyspv.check(module, env))
    assert Op.ConditionalEntryPointINTEL not in fitted(module, env, "function-variants").opcodes


@pytest.mark.parametrize("name", ["debug_info", "function_variants"])
def test_a_producers_faults_are_reported_and_mended(name):
    module = anyspv.load(PORTABILITY / f"modules/{name}.spv")
    assert "repaired" in {finding.effect for finding in anyspv.check(module, "all").findings}
    fitted(module, anyspv.environment("all"), "faults")


def test_a_variable_missing_from_an_interface_is_listed():
    module = kernel("OpStore %tile %null_array64_int", version=(1, 4), **LOCAL)
    env = replace(target(), versions=frozenset({(1, 4)}))
    assert len(fitted(module, env, "faults").entry_points[0].interface) == 1


@pytest.mark.parametrize("path", sorted((PORTABILITY / "modules").glob("*.spv")), ids=lambda path: path.stem)
def test_the_portability_modules_run_as_plain_1_0(path):
    after = fitted(anyspv.load(path), anyspv.environment("opencl1.2"))
    assert (after.version, after.extensions) == ((1, 0), set())
    x, y = np.arange(64, dtype="f4"), np.ones(64, "f4")
    anyspv.build(after)["saxpy"](y, x, 2.0, 60, global_size=64, local_size=32)
    assert y[:60].tolist() == (2 * x[:60] + 1).tolist()


def test_every_conformance_file_becomes_plain_1_0():
    if not (files := conformance_files()):
        pytest.skip("needs the Khronos conformance files")
    for path, version in files:
        module = parse_text(path.read_bytes(), path.name, tuple(map(int, version.split("."))))
        if anyspv.check(module, target()).module is not module:
            assert fitted(module, target()).version == (1, 0)


@pytest.mark.parametrize("seed", range(40))
def test_any_environment_gets_a_module_that_fits_or_a_refusal(seed):
    chance, everything = random.Random(seed), anyspv.environment("all")

    def some(names, share):
        return frozenset(name for name in sorted(names) if chance.random() < share)

    env = replace(
        everything,
        versions=some(everything.versions, 0.4) or frozenset({(1, 0)}),
        capabilities=some(everything.capabilities, 0.8) | some({"Kernel", "Addresses", "Int64"}, 0.9),
        extensions=some(everything.extensions, 0.5),
        quirks=some(KNOWN_QUIRKS, 0.5),
    )
    for path in chance.sample(sorted((PORTABILITY / "modules").glob("*.spv")), 3):
        report = anyspv.check(path, env)
        if report.ok:
            fitted(anyspv.load(path), env)
        else:
            assert "saxpy" in report.refused


def test_every_quirk_has_a_finder_and_a_rule():
    assert set(KNOWN_QUIRKS) == set(QUIRKS) <= {key for rule in RULES for key in rule.removes}


def test_the_manual_lists_every_rule():
    manual = (ROOT / "docs/retargeting.md").read_text()
    listed = re.findall(r"^\| `([a-z0-9-]+)` \| (emulates|drops)", manual, re.MULTILINE)
    quirks = re.findall(r"^\| `([a-z-]+)` \|", manual.partition("## Driver quirks")[2], re.MULTILINE)
    listed += [(rule.name, "emulates") for rule in RULES if rule.name in quirks]
    effects = {"emulated": "emulates", "dropped": "drops"}
    assert sorted(listed) == sorted((rule.name, effects[rule.effect]) for rule in RULES)
