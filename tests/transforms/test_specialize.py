from dataclasses import replace

import numpy as np
import pytest
from support.kernels import kernel
from support.linking import opcodes, trace, unit_text
from support.outside import PORTABILITY, YARDSTICK, run_tool, spirv_val

import anyspv
from anyspv import ArgumentError, InvalidModuleError, UnsupportedError, specialize
from anyspv.environments.host import nvidia_identity
from anyspv.environments.model import Identity
from anyspv.spirv.grammar import Op
from anyspv.transforms.variants.catalogue import choose, list_variants

LINKED = PORTABILITY / "variants/linked.spv"
VARIANT_PARTS = {"capabilities": ["FunctionVariantsINTEL"], "extensions": ["SPV_INTEL_function_variants"]}
AT_LEAST, BELOW, EQUAL, UNEQUAL = map(int, (Op.UGreaterThanEqual, Op.ULessThan, Op.IEqual, Op.INotEqual))


def env_of(identity):
    return replace(anyspv.environment("opencl2.1"), identity=identity)


def value_of(test, env=None, **options):
    """What a test becomes: True, False, or None if it stays."""
    module = kernel("%n = OpSelect %int %test %int_1 %int_2", declarations=f"%test = {test}", **VARIANT_PARTS)
    found = opcodes(specialize(module, env, **options))
    return True if "OpConstantTrue" in found else False if "OpConstantFalse" in found else None


def target(*numbers):
    return f"OpSpecConstantTargetINTEL %bool {' '.join(map(str, numbers))}"


def architecture(*numbers):
    return f"OpSpecConstantArchitectureINTEL %bool {' '.join(map(str, numbers))}"


HASWELL = Identity("x86_64", frozenset({"avx", "avx2"}), "cpu", "intel", "hsw")


@pytest.mark.parametrize(
    ("test", "identity", "expected"),
    [
        pytest.param(target(4, 10, 11), HASWELL, True, id="subset-of-features"),
        pytest.param(target(4, 11, 12), HASWELL, False, id="one-feature-missing"),
        pytest.param(target(4, 0), HASWELL, True, id="feature-none"),
        pytest.param(target(4, 99), HASWELL, False, id="unknown-feature"),
        pytest.param(target(99), HASWELL, False, id="unknown-target"),
        pytest.param(target(4), Identity(), False, id="device-of-unknown-target"),
        pytest.param(architecture(1, 1, AT_LEAST, 5), HASWELL, True, id="at-least-itself"),
        pytest.param(architecture(1, 1, BELOW, 5), HASWELL, False, id="below-itself"),
        pytest.param(architecture(2, 1, AT_LEAST, 1), HASWELL, False, id="other-category"),
        pytest.param(architecture(1, 2, UNEQUAL, 1), HASWELL, False, id="other-family"),
        pytest.param(architecture(1, 1, AT_LEAST, 99), HASWELL, False, id="at-least-unknown"),
        pytest.param(architecture(1, 1, EQUAL, 99), HASWELL, False, id="equals-unknown"),
        pytest.param(architecture(1, 1, BELOW, 99), HASWELL, True, id="below-unknown"),
        pytest.param(architecture(1, 1, UNEQUAL, 99), HASWELL, True, id="differs-from-unknown"),
        pytest.param(architecture(1, 1, BELOW, 9), replace(HASWELL, architecture=""), False, id="model-not-known"),
        pytest.param(architecture(1, 1, AT_LEAST, 0), replace(HASWELL, architecture=""), True, id="whole-family"),
        pytest.param(architecture(2, 3, AT_LEAST, 9), nvidia_identity(12, 0), True, id="later-than-the-registry"),
        pytest.param(architecture(2, 3, EQUAL, 13), nvidia_identity(12, 0), False, id="later-is-not-the-last"),
        pytest.param("OpSpecConstantCapabilitiesINTEL %bool Kernel Int64", HASWELL, True, id="capabilities"),
        pytest.param(
            "OpSpecConstantCapabilitiesINTEL %bool Kernel Matrix", HASWELL, False, id="one-capability-missing"
        ),
    ],
)
def test_tests_on_an_environment(test, identity, expected):
    assert value_of(test, env_of(identity)) is expected


@pytest.mark.parametrize(
    ("test", "selectors", "whole", "partial"),
    [
        (target(4, 11), {}, True, None),
        (target(4, 11), {"target": "x86_64"}, True, None),
        (target(4, 11), {"target": 8}, False, False),
        (target(4, 11), {"target": 4, "features": "fma,avx2"}, True, True),
        (target(4, 11), {"features": ["none"]}, False, False),
        (architecture(2, 3, AT_LEAST, 9), {"category": "gpu"}, True, None),
        (architecture(2, 3, AT_LEAST, 9), {"architecture": "sm75"}, False, False),
        (architecture(2, 3, AT_LEAST, 0), {"architecture": "pvc"}, False, False),
        (architecture(2, 3, AT_LEAST, 9), {"category": 2, "family": 3, "architecture": 9}, True, True),
        (architecture(1, 3, EQUAL, 0), {"category": 1, "family": 0}, False, False),
        ("OpSpecConstantCapabilitiesINTEL %bool Int64", {"capabilities": "Int64Atomics"}, True, True),
        ("OpSpecConstantCapabilitiesINTEL %bool Int64", {"capabilities": [4, 6]}, False, False),
        ("OpSpecConstantCapabilitiesINTEL %bool Int64", {"target": 4}, True, None),
        (target(4), {"env": "opencl2.1"}, False, None),
        (target(4), {"env": "opencl2.1", "target": "x86_64"}, True, True),
    ],
)
def test_a_selector_left_out_matches_anything_or_stays_undecided(test, selectors, whole, partial):
    assert (value_of(test, **selectors), value_of(test, partial=True, **selectors)) == (whole, partial)


@pytest.mark.parametrize(
    ("selectors", "message"),
    [
        ({"target": "x86_46"}, "use x86_64"),
        ({"target": "arm64", "features": "avx2"}, "no feature of arm64"),
        ({"features": "avx22"}, "use avx2"),
        ({"category": "cpu", "family": "nvidia"}, "no family of cpu"),
        ({"architecture": "hopper"}, "no architecture"),
        ({"capabilities": "Flaot64"}, "Float64"),
    ],
)
def test_an_unknown_selector_is_refused(selectors, message):
    with pytest.raises(ArgumentError, match=message):
        specialize(LINKED, **selectors)


def test_a_plain_module_comes_back_itself():
    module = anyspv.load(YARDSTICK / "kernels/saxpy.spv")
    assert specialize(module, "opencl2.1", defaults=True) is module
    assert list_variants(module) == () and choose(module, env_of(HASWELL)) is None


@pytest.mark.parametrize("selectors", [{}, {"target": "x86_64"}, {"target": "nvptx64", "category": "gpu"}])
@pytest.mark.parametrize("partial", [False, True])
def test_spirv_links_module_becomes_valid(selectors, partial):
    result = specialize(LINKED, partial=partial, **selectors)
    assert opcodes(result).count("OpEntryPoint") == (not partial)
    assert ("SPV_INTEL_function_variants" in result.extensions) == partial
    spirv_val(result)


def test_the_choice_is_explained():
    choice = choose(anyspv.load(LINKED), replace(anyspv.environment("all"), identity=nvidia_identity(7, 5)))
    assert choice.name == "base.spv"
    assert choice.verdicts[:2] == (
        ("avx2.spv", False, "the device lacks x86_64+avx2"),
        ("nvidia.spv", False, "the device lacks gpu/nvidia>=sm80"),
    )


@pytest.mark.parametrize("callee", ["f", "v"])
def test_where_spirv_links_conditions_overlap_only_the_first_function_runs(callee, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    units = {"base": {"main": (1, callee), callee: (2,)}, "wide": {callee: (3,)}, "fast": {callee: (4,)}}
    for name, functions in units.items():
        # The shared kernel uses constants and a capability that spirv-link puts under the base's condition.
        text = unit_text(functions).replace("%entry = OpLabel", "%entry = OpLabel\n%sum = OpFAdd %double %pi %pi")
        if name == "base":
            text = text.replace("%fn_long =", "%double = OpTypeFloat 64\n%pi = OpConstant %double 3\n%fn_long =")
        (tmp_path / name).write_bytes(bytes(anyspv.load(("OpCapability Float64\n" * (name == "base") + text).encode())))
    (tmp_path / "t.csv").write_text("module,target,features\nwide,4,12\nfast,4,\n")
    theirs = run_tool("spirv-link", *units, "--fnvar-targets", "t.csv", "-o", "-")
    results = [specialize(theirs, target=4, features=features) for features in ("11,12", "11")]
    results.append(specialize(theirs, target=2))
    # The second variant is certain first, and the first only later.
    undecided = specialize(theirs, target=4, partial=True)
    results.append(specialize(undecided, features="11,12"))
    for result in (*results, undecided):
        spirv_val(result)
    assert [*map(trace, results)] == ([133, 144, 122, 133] if callee == "f" else [13, 14, 12, 13])
    assert len(bytes(anyspv.link(*units, targets="t.csv"))) <= len(theirs)


def switched():
    """Two external Booleans choose a value; the second also brings a type, a capability and an extension."""
    return anyspv.load(
        kernel(
            """%value = OpConditionalCopyObjectINTEL %long %first %long_1 %second %long_2
            OpStore %out %value""",
            "global_long out",
            declarations="%first = OpSpecConstantTrue %bool\n%second = OpSpecConstantFalse %bool",
            annotations="""OpName %second "second"
            OpDecorate %first SpecId 1
            OpDecorate %second SpecId 2
            OpDecorate %long_2 ConditionalINTEL %second""",
            capabilities=["SpecConditionalINTEL"],
            extensions=["SPV_INTEL_function_variants"],
        )
    )


@pytest.mark.parametrize(
    ("spec", "expected"), [({}, 1), ({1: False, "second": True}, 2), pytest.param({2: True}, 1, id="first-true-wins")]
)
def test_external_booleans(spec, expected):
    result = specialize(switched(), spec=spec)
    assert trace(result) == trace(switched(), spec=spec) == expected
    assert not result.extensions and not result.spec_constants


def test_a_copy_with_no_true_condition_is_an_error():
    with pytest.raises(UnsupportedError, match="none of its conditions is true"):
        specialize(switched(), spec={1: False})


def test_a_true_condition_waits_for_an_undecided_one_before_it():
    waiting = specialize(switched(), spec={2: True}, partial=True)
    assert [trace(waiting, spec={1: first}) for first in (True, False)] == [1, 2]
    spirv_val(waiting)


@pytest.mark.parametrize(
    ("parts", "error", "message"),
    [
        pytest.param(
            {"body": "%n = OpIAdd %int %int_1 %int_1", "annotations": "OpDecorate %int_1 ConditionalINTEL %no"},
            InvalidModuleError,
            "which its condition removes",
            id="live-code-uses-what-is-removed",
        ),
        pytest.param(
            {"annotations": "OpDecorate %int_1 ConditionalINTEL %int_2"}, InvalidModuleError, "bool", id="integer"
        ),
        pytest.param(
            {"declarations": f"%no = {architecture(1, 1, 128, 1)}"},
            InvalidModuleError,
            "comparison",
            id="not-a-comparison",
        ),
        pytest.param(
            {"annotations": 'OpModuleProcessed "SPV_INTEL_function_variants registry version 1"'},
            UnsupportedError,
            "version 1 of the targets registry",
            id="later-registry",
        ),
    ],
)
def test_faulty_modules_are_refused(parts, error, message):
    with pytest.raises(error, match=message):
        specialize(kernel(**{"declarations": "%no = OpSpecConstantFalse %bool", **VARIANT_PARTS, **parts}))


def computing(result, expression, of="int"):
    """A kernel that stores a constant computed from %x, whose SpecId is 7."""
    default = "OpSpecConstantTrue %bool" if of == "bool" else f"OpSpecConstant %{of} 1"
    return kernel(
        "OpStore %out %y",
        f"global_{result} out",
        declarations=f"%x = {default}\n%other = OpSpecConstant %int 5\n"
        + expression.replace(";", "\n").replace("@", "OpSpecConstantOp "),
        annotations='OpName %x "width"\nOpDecorate %x SpecId 7\nOpDecorate %other SpecId 8',
        version=(1, 4),
    )


@pytest.mark.parametrize(
    ("of", "value", "result", "expression", "expected"),
    [
        ("int", -7, "int", "%y = @%int SDiv %x %int_2", np.int32(-3)),
        ("int", 0xFFFFFFFF, "long", "%y = @%long SConvert %x", np.int64(-1)),
        ("long", 1 << 40, "long", "%y = @%long IAdd %x %long_1", np.int64((1 << 40) + 1)),
        ("char", np.uint8(200), "char", "%y = @%char IMul %x %char_2", np.uint8(144)),
        ("bool", np.False_, "int", "%y = @%int Select %x %int_3 %int_4", np.int32(4)),
        (
            "int",
            0,
            "int",
            "%q = @%int UDiv %int_8 %x;%z = @%bool IEqual %x %int_0;%y = @%int Select %z %int_9 %q",
            np.int32(9),
        ),
        ("float", 1, "float", "%y = @%float FDiv %x %float_3", np.float32(1) / 3),
        ("float", -0.0, "float", "%y = @%float FDiv %float_1 %x", np.float32("-inf")),
        ("float", -5.5, "float", "%y = @%float FRem %x %float_2", np.float32(-1.5)),
        ("float", -5.5, "float", "%y = @%float FMod %x %float_2", np.float32(0.5)),
        ("double", 1e300, "float", "%y = @%float FConvert %x", np.float32("inf")),
        ("half", 2.75, "int", "%y = @%int ConvertFToS %x", np.int32(2)),
        ("long", (1 << 60) + (1 << 36) + 1, "float", "%y = @%float ConvertUToF %x", np.float32((1 << 60) + (1 << 37))),
        ("long", 5 << 32 | 6, "int2", "%y = @%int2 Bitcast %x", np.int32([6, 5])),
        (
            "int",
            3,
            "int2",
            "%v = OpSpecConstantComposite %int2 %x %other;%y = @%int2 IMul %v %int2_2",
            np.int32([6, 10]),
        ),
        (
            "int",
            3,
            "int2",
            "%v = OpSpecConstantComposite %int2 %x %other;%y = @%int2 VectorShuffle %v %null_int2 2 0",
            np.int32([0, 3]),
        ),
        (
            "int",
            3,
            "int2",
            "%a = @%array2_int2 CompositeInsert %x %null_array2_int2 1 1;%y = @%int2 CompositeExtract %a 1",
            np.int32([0, 3]),
        ),
    ],
)
def test_computed_constants_follow(of, value, result, expression, expected):
    frozen = specialize(computing(result, expression, of), spec={"width": value}, defaults=True)
    assert not [op for op in opcodes(frozen) if "Spec" in op]
    out = np.zeros(expected.size, expected.dtype)
    anyspv.build(frozen)["main"](out, global_size=1)
    assert out.tobytes() == expected.tobytes()


SIZED = computing("int", "%y = @%int IMul %x %int_2;%sized = OpTypeArray %int %y;%z = @%int IAdd %y %other")


def test_array_lengths_follow_and_other_constants_stay_open():
    frozen = specialize(SIZED, spec={7: 6})
    assert [declared.count for declared in frozen.types.values() if declared.kind == "array"] == [12]
    assert [constant.spec_id for constant in frozen.spec_constants] == [8]
    spirv_val(frozen)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"widht": 1}, "did you mean 'width'"),
        ({9: 1}, r"use one of 7 \(width\), 8"),
        ({"": 1}, "no specialisation constant"),
        ({7: 1.5}, "cannot hold 1.5"),
        ({7: "1"}, "cannot hold '1'"),
        ({7: 1 << 32}, "from -2147483648 to 4294967295"),
        ({7: 1, "width": 2}, "two different values"),
        ({7: 0}, "a length of 0"),
        ({7: -1}, "a length of -2"),
        ([1], "give a dict"),
    ],
)
def test_bad_values_are_refused(spec, message):
    with pytest.raises(ArgumentError, match=message):
        specialize(SIZED, spec=spec)
