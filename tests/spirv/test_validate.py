"""Each way of being invalid is refused for its own cause, and unusual valid modules pass."""

import random
import subprocess

import pytest
from support.kernels import kernel_text
from support.mutation import damaged_bytes, damaged_instructions
from support.outside import PORTABILITY, YARDSTICK, spirv_val, tool

import anyspv
from anyspv.graph import immediate_dominators
from anyspv.spirv.assembler import assemble
from anyspv.spirv.disassembler import disassemble
from anyspv.spirv.validate import validate
from anyspv.spirv.validate.repairs import repaired

PARAMETERS = "global_int p, int n, float x, float4 v, constant_int k"


def text(body="", **parts):
    """A kernel with PARAMETERS. In the body, a semicolon ends a line."""
    parts = {name: part.replace(";", "\n") if isinstance(part, str) else part for name, part in parts.items()}
    return kernel_text(body.replace(";", "\n"), PARAMETERS, **parts)


def helper(body, name="f"):
    head = f"%{name} = OpFunction %int None %unary; %{name}_a = OpFunctionParameter %int"
    return f"{head}; %{name}_0 = OpLabel; {body}; OpFunctionEnd;"


UNARY = "%unary = OpTypeFunction %int %int"
PAIR = "%pair = OpTypeStruct %int %float"
DIAMOND = """OpBranchConditional %true %a %b
    %a = OpLabel; %y = OpIAdd %int %n %n; OpBranch %c
    %b = OpLabel; OpBranch %c
    %c = OpLabel;"""
ATOMIC = "%int_1 %int_0"

INVALID = {
    # Ids and dominance
    "undefined": (text("%y = OpIAdd %int %n %nothing"), "never defined"),
    "used-early": (text("%y = OpIAdd %int %n %z; %z = OpIAdd %int %n %n"), "does not dominate"),
    "own-operand": (text("%y = OpIAdd %int %y %n"), "does not dominate"),
    "other-branch": (text(DIAMOND + "OpStore %p %y"), "does not dominate"),
    "other-function": (
        text("OpStore %p %f_a", declarations=UNARY, functions=helper("OpReturnValue %f_a")),
        "does not dominate",
    ),
    "type-as-value": (text("OpStore %p %int"), "not a value"),
    "label-as-value": (text("OpStore %p %entry"), "OpLabel that cannot be used"),
    "value-as-type": (text("%y = OpIAdd %n %n %n"), "not a type"),
    "name-of-nothing": (text(annotations="OpDecorate %nothing Restrict"), "never defined"),
    # Layout
    "late-capability": (text(declarations="OpCapability Int8"), "must come before the module's"),
    "type-in-function": (text("%t = OpTypeEvent"), "before the first function"),
    "code-outside": (text(declarations="%y = OpIAdd %int %int_1 %int_1"), "inside a function"),
    "no-terminator": (text("%next = OpLabel"), "no terminator"),
    "after-terminator": (text("OpReturn; OpStore %p %n"), "after a block's terminator"),
    "two-models": (text().replace("OpEntryPoint", "OpMemoryModel Physical64 OpenCL\nOpEntryPoint"), "only one"),
    # Types and constants
    "odd-width": (text(declarations="%t = OpTypeInt 7 0"), "not 7"),
    "odd-float": (text(declarations="%t = OpTypeFloat 80"), "not 80"),
    "five-lanes": (text(declarations="%t = OpTypeVector %int 5"), "not 5"),
    "vector-of-vectors": (text(declarations="%t = OpTypeVector %int2 2"), "cannot hold"),
    "empty-array": (text(declarations="%t = OpTypeArray %int %int_0"), "at least 1"),
    "float-length": (text(declarations="%t = OpTypeArray %int %float_1"), "constant integer"),
    "void-member": (text(declarations="%t = OpTypeStruct %void"), "cannot be of type void"),
    "struct-in-itself": (text(declarations="%t = OpTypeStruct %t"), "not a type declared before"),
    "pointer-to-itself": (
        text(declarations="OpTypeForwardPointer %t CrossWorkgroup; %t = OpTypePointer CrossWorkgroup %t"),
        "pointer to a struct",
    ),
    "short-constant": (text(declarations="%c = OpConstantComposite %int4 %int_1"), "4 parts, but 1"),
    "wrong-constant": (text(declarations="%c = OpConstantComposite %int2 %int_1 %float_1"), "part 1 must be int"),
    "true-integer": (text(declarations="%c = OpConstantTrue %int"), "Boolean"),
    "wide-literal": (text(declarations="%c = OpConstant %char !256"), "does not fit"),
    "spec-operand": (text(declarations="%c = OpSpecConstantOp %int IAdd %int_1 %long_1"), "same type"),
    "spec-load": (text(declarations="%c = OpSpecConstantOp %int Load %null_global_int"), "constant expression"),
    # Variables and memory
    "global-private": (text(declarations="%g = OpVariable %private_int Function"), "must be in a function"),
    "inner-global": (text("%g = OpVariable %global_int CrossWorkgroup"), "Function storage"),
    "variable-class": (text(declarations="%g = OpVariable %local_int CrossWorkgroup"), "pointer into CrossWorkgroup"),
    "initialiser": (
        text(declarations="%g = OpVariable %global_int CrossWorkgroup %float_1"),
        "initialiser must be int",
    ),
    "computed-initialiser": (text("%g = OpVariable %private_int Function %n"), "must be a constant"),
    "load-type": (text("%y = OpLoad %float %p"), "the result must be a value of the type that operand 1 points to"),
    "store-type": (text("OpStore %p %x"), "operand 1 points to, but it is float"),
    "store-constant": (text("OpStore %k %n"), "can be written"),
    "alignment": (text("OpStore %p %n Aligned 3"), "power of two"),
    "chain-result": (text("%q = OpPtrAccessChain %global_float %p %n"), "points to must be int"),
    "chain-class": (text("%q = OpPtrAccessChain %local_int %p %n"), "one storage class"),
    "chain-index": (text("%q = OpPtrAccessChain %global_int %p %x"), "must be an integer"),
    "chain-too-deep": (text("%q = OpAccessChain %global_int %p %n"), "not a composite"),
    "chain-dynamic-member": (
        text("%q = OpAccessChain %global_int %null_global_pair %n", declarations=PAIR),
        "must be an OpConstant",
    ),
    "chain-past-members": (
        text("%q = OpAccessChain %global_int %null_global_pair %int_2", declarations=PAIR),
        "past the end",
    ),
    # Casts
    "generic-from-global": (text("%q = OpGenericCastToPtr %global_int %p"), "into Generic"),
    "usm-by-generic-cast": (text("%q = OpGenericCastToPtr %device_int %p"), "into Generic"),
    "constant-to-generic": (text("%q = OpPtrCastToGeneric %generic_int %k"), "into CrossWorkgroup or"),
    "usm-from-global": (text("%q = OpPtrCastToCrossWorkgroupINTEL %global_int %p"), "into DeviceOnly"),
    "usm-to-local": (
        text("%q = OpCrossWorkgroupCastToPtrINTEL %local_int %p"),
        "result must be a pointer into DeviceOnly",
    ),
    "usm-pointee": (text("%q = OpCrossWorkgroupCastToPtrINTEL %host_float %p"), "to the same type"),
    "bitcast-size": (text("%y = OpBitcast %long %n"), "result's size"),
    "same-width": (text("%y = OpUConvert %int %n"), "another width"),
    "convert-lanes": (text("%y = OpConvertFToS %int2 %v"), "as many lanes"),
    # Arithmetic and composites
    "mixed-add": (
        text("%y = OpIAdd %int %n %long_1"),
        r"operand 2 \(%\d+\) must be of the same type as the result, but it is long",
    ),
    "float-iadd": (text("%y = OpIAdd %float %x %x"), "result must be an integer"),
    "compare-result": (text("%y = OpFOrdEqual %bool %v %v"), "as many lanes"),
    "select-condition": (text("%y = OpSelect %int %n %n %n"), "Boolean"),
    "carry": (text("%y = OpIAddCarry %pair %n %n", declarations=PAIR), "struct of two"),
    "extract-range": (text("%y = OpCompositeExtract %float %v 4"), "past the end"),
    "extract-type": (text("%y = OpCompositeExtract %int %v 0"), "must be float"),
    "insert-type": (text("%y = OpCompositeInsert %float4 %n %v 0"), "inserted object"),
    "construct-count": (text("%y = OpCompositeConstruct %float4 %v %x"), "but 5 are given"),
    "shuffle-lane": (text("%y = OpVectorShuffle %float2 %v %v 0 8"), "lane 8"),
    "shuffle-count": (text("%y = OpVectorShuffle %float2 %v %v 0"), "1 are chosen"),
    "copy-logical": (text("%y = OpCopyLogical %array2_int %null_array3_int"), "same shape"),
    "unpacked-dot": (text("%y = OpSDot %int %n %n"), "packed vector format"),
    # Extended instructions, atomics and groups
    "sin-of-integer": (text("%y = OpExtInst %int %std sin %n"), "float"),
    "fmax-scalar": (text("%y = OpExtInst %float4 %std fmax %v %x"), "same type"),
    "frexp-pointer": (text("%y = OpExtInst %float4 %std frexp %v %p"), "as many lanes"),
    "vload-count": (text("%y = OpExtInst %int4 %std vloadn %long_0 %p 2"), "loads 2 lanes"),
    "unknown-function": (text("%y = OpExtInst %float %std 9999 %x"), "no instruction 9999"),
    "atomic-type": (text(f"%y = OpAtomicIAdd %long %p {ATOMIC} %long_1"), "pointer to"),
    "atomic-float": (text(f"%y = OpAtomicFAddEXT %int %p {ATOMIC} %n"), "float"),
    "scope": (text("OpControlBarrier %int_9 %int_2 %int_0"), "9 is not a scope"),
    "group-operand": (text("%y = OpGroupFAdd %float %int_2 Reduce %n"), "same type"),
    "copy-of-arrays": (
        text(
            "%e = OpGroupAsyncCopy %event %int_2 %null_local_array2_int %p %long_1 %long_1 %null_event",
            declarations="%event = OpTypeEvent",
        ),
        "pointer to an integer or float",
    ),
    "no-cluster": (text("%y = OpGroupNonUniformIAdd %int %int_3 ClusteredReduce %n"), "cluster size"),
    "image": (text("%y = OpImageQueryOrder %int %p"), "OpTypeImage"),
    # Control flow
    "branch-to-value": (text("OpBranch %n"), "not a block of this function"),
    "branch-to-entry": (text("OpBranch %entry"), "first block"),
    "condition": (text("OpBranchConditional %n %a %a; %a = OpLabel"), "Boolean"),
    "repeated-case": (text("OpSwitch %n %a 1 %a 1 %a; %a = OpLabel"), "same value"),
    "merge-target": (text("OpSelectionMerge %n None; OpBranch %a; %a = OpLabel"), "not a block"),
    "phi-missing": (text(DIAMOND + "%z = OpPhi %int %y %a"), "no value for"),
    "phi-stranger": (text(DIAMOND + "%z = OpPhi %int %y %a %n %b %n %entry"), "does not branch"),
    "phi-conflict": (text(DIAMOND + "%z = OpPhi %int %y %a %n %b %n %a"), "two values"),
    "phi-type": (text(DIAMOND + "%z = OpPhi %int %y %a %x %b"), "must be int"),
    "phi-dominance": (text(DIAMOND + "%z = OpPhi %int %n %a %y %b"), "does not dominate"),
    "phi-late": (text(DIAMOND + "OpStore %p %n; %z = OpPhi %int %y %a %n %b"), "must come before"),
    "unreachable-cycle": (text("OpReturn; %a = OpLabel; %y = OpIAdd %int %y %n"), "before it"),
    # Functions
    "returns-value": (text("OpReturnValue %n; %a = OpLabel"), "returns void"),
    "returns-nothing": (text(declarations=UNARY, functions=helper("OpReturn")), "must return a value"),
    "returns-float": (text(declarations=UNARY, functions=helper("OpReturnValue %float_1")), "must be int"),
    "call-count": (
        text("%y = OpFunctionCall %int %f", declarations=UNARY, functions=helper("OpUnreachable")),
        "1 parameters, not 0",
    ),
    "call-type": (
        text("%y = OpFunctionCall %int %f %x", declarations=UNARY, functions=helper("OpUnreachable")),
        "argument 0",
    ),
    "call-value": (text("%y = OpFunctionCall %int %n"), "not a function"),
    "parameter-type": (
        text(declarations="%unary = OpTypeFunction %int %float", functions=helper("OpUnreachable")),
        "parameter 0",
    ),
    "no-body": (
        text(declarations="%t = OpTypeFunction %void", functions="%f = OpFunction %void None %t; OpFunctionEnd"),
        "needs one",
    ),
    "recursion": (
        text(
            "%y = OpFunctionCall %int %f %n",
            declarations=UNARY,
            functions=helper("%r = OpFunctionCall %int %g %f_a; OpReturnValue %r")
            + helper("%s = OpFunctionCall %int %f %g_a; OpReturnValue %s", "g"),
        ),
        "recursion",
    ),
    # Entry points and decorations
    "two-names": (text(modes='OpEntryPoint Kernel %main "main"'), "two kernels"),
    "returning-kernel": (
        text(modes='OpEntryPoint Kernel %f "f"', declarations=UNARY, functions=helper("OpUnreachable")),
        "return void",
    ),
    "interface": (text(interface="%n"), "not a global variable"),
    "mode-target": (text(modes="OpExecutionMode %n ContractionOff"), "not an entry point"),
    "empty-group": (text(modes="OpExecutionMode %main LocalSize 0 1 1"), "cannot be 0"),
    "size-id": (text(modes="OpExecutionModeId %main LocalSizeId %n %n %n"), "constant int"),
    "built-in-type": (
        text(annotations="OpDecorate %g BuiltIn GlobalSize", declarations="%g = OpVariable %input_long Input"),
        "vector of 3",
    ),
    "spec-id": (text(annotations="OpDecorate %int_1 SpecId 0"), "SpecId"),
    "member": (text(annotations="OpMemberDecorate %pair 2 Volatile", declarations=PAIR), "member 2"),
    "through-group": (
        text(annotations="OpDecorate %g CPacked; %g = OpDecorationGroup; OpGroupDecorate %g %n"),
        "only a struct",
    ),
    "variant-condition": (text(annotations="OpDecorate %main ConditionalINTEL %int_1"), "constant bool"),
}


@pytest.mark.parametrize("name", INVALID)
def test_invalid(name):
    source, message = INVALID[name]
    module = assemble(source)
    with pytest.raises(anyspv.InvalidModuleError, match=f"cause: .*{message}"):
        anyspv.load(module)


# spirv-val does not look for these, though the specification or an extension forbids them.
OURS_ALONE = {"recursion", "built-in-type", "empty-group", "variant-condition", "size-id"}
OURS_ALONE |= {"through-group", "usm-pointee", "repeated-case"}


def test_khronos_refuses_them_too():
    def accepted(source):
        done = subprocess.run([tool("spirv-val"), "-"], input=bytes(assemble(source)), capture_output=True, check=False)
        return done.returncode == 0

    assert {name for name, (source, _) in INVALID.items() if accepted(source)} <= OURS_ALONE


VALID = {
    "plain": text(),
    "phi": text(DIAMOND + "%z = OpPhi %int %y %a %n %b"),
    "loop": text("OpBranch %a; %a = OpLabel; %i = OpPhi %int %n %entry %j %a; %j = OpIAdd %int %i %n; OpBranch %a"),
    "irreducible": text("OpBranchConditional %true %a %b; %a = OpLabel; OpBranch %b; %b = OpLabel; OpBranch %a"),
    "unreachable": text(DIAMOND + "OpReturn; %d = OpLabel; OpStore %p %y"),
    "linked-list": text(
        declarations="OpTypeForwardPointer %next CrossWorkgroup; %node = OpTypeStruct %int %next;"
        "%next = OpTypePointer CrossWorkgroup %node"
    ),
    "specialised-length": text(
        "%y = OpCompositeExtract %int %null_row 0",
        declarations="%count = OpSpecConstant %int 2; %row = OpTypeArray %int %count",
    ),
    "undefined-lane": text("%y = OpVectorShuffle %float2 %v %v 7 0xFFFFFFFF"),
    "joined-vectors": text("%y = OpCompositeConstruct %float4 %x %float2_1 %x"),
    "pointer-as-integer": text("%y = OpBitcast %long %p"),
    "usm": text(
        "%q = OpCrossWorkgroupCastToPtrINTEL %device_int %p; %r = OpPtrCastToCrossWorkgroupINTEL %global_int %q"
    ),
    "import": text(
        "%y = OpFunctionCall %int %f %n",
        declarations=UNARY,
        annotations='OpDecorate %f LinkageAttributes "f" Import',
        functions="%f = OpFunction %int None %unary; %a = OpFunctionParameter %int; OpFunctionEnd",
    ),
    "library": text().replace('OpEntryPoint Kernel %main "main"', ""),
    "bfloat16": text(
        "%y = OpFConvert %brain %x",
        declarations="%brain = OpTypeFloat 16 BFloat16KHR",
        capabilities=["BFloat16TypeKHR"],
        extensions=["SPV_KHR_bfloat16"],
    ),
}


@pytest.mark.parametrize("name", VALID)
def test_valid(name):
    module = anyspv.load(VALID[name].encode())
    assert repaired(module) is module
    spirv_val(module)


def test_a_long_composite_is_checked_with_its_continuations():
    start = "%c = OpConstantComposite %array3_int %int_1 %int_1; OpConstantCompositeContinuedINTEL %int_1"
    assert anyspv.load(text(declarations=start).encode()).kernels
    with pytest.raises(anyspv.InvalidModuleError, match="but 4 are given"):
        anyspv.load(text(declarations=start + " %int_1").encode())


@pytest.mark.parametrize(
    ("declarations", "message"),
    [
        pytest.param(
            "%t0 = OpTypeStruct %int;" + "".join(f"%t{n + 1} = OpTypeStruct %t{n};" for n in range(300)),
            "255 deep",
            id="depth",
        ),
        pytest.param("%t = OpTypeArray %int %long_0xffffffffffffffff", "larger than", id="size"),
    ],
)
def test_limits(declarations, message):
    with pytest.raises(anyspv.UnsupportedError, match=message):
        anyspv.load(text(declarations=declarations).encode())


def test_depth_of_blocks_and_calls_needs_no_recursion():
    depth = 1500
    blocks = "".join(f"OpBranchConditional %true %b{n} %end; %b{n} = OpLabel;" for n in range(depth))
    calls = "".join(
        helper(f"%r{n} = OpFunctionCall %int %f{n + 1} %int_1; OpUnreachable", f"f{n}") for n in range(depth)
    )
    body = f"%y = OpFunctionCall %int %f0 %n; {blocks} OpBranch %end; %end = OpLabel"
    module = anyspv.load(
        text(body, declarations=UNARY, functions=calls + helper("OpUnreachable", f"f{depth}")).encode()
    )
    assert len(module.functions) == depth + 2


def test_a_module_is_validated_once(monkeypatch):
    module = validate(assemble(text()))
    monkeypatch.setattr("anyspv.spirv.validate.check_layout", lambda module: pytest.fail("validated again"))
    assert anyspv.load(module) is module


def test_dominators_match_their_definition():
    def reachable(successors, without):
        seen, pending = {without}, [0]
        while pending:
            if (node := pending.pop()) not in seen:
                seen.add(node)
                pending += successors[node]
        return seen - {without}

    rng = random.Random(1)
    for _ in range(300):
        count = rng.randint(2, 14)
        successors = {node: rng.choices(range(1, count), k=rng.randint(1, 3)) for node in range(count)}
        live = reachable(successors, None)
        above = {node: {other for other in live - {node} if node not in reachable(successors, other)} for node in live}
        nearest = {node: max(above[node], key=lambda other: len(above[other])) for node in live - {0}}
        assert immediate_dominators(0, successors) == nearest


@pytest.mark.parametrize("seed", range(4))
def test_a_corrupted_module_is_refused_or_usable(seed):
    rng = random.Random(seed)
    paths = sorted([*(PORTABILITY / "modules").glob("*.spv"), *(YARDSTICK / "edges/kernels").glob("*.spv")])
    modules = [anyspv.load(path) for path in paths]
    refused = 0
    for module in rng.choices(modules, k=150):
        data = damaged_bytes(bytes(module), rng) if seed % 2 else damaged_instructions(module, rng)
        try:
            accepted = anyspv.load(data)
        except anyspv.Error as error:
            assert error.place and error.cause and error.remedy
            refused += 1
        else:
            assert anyspv.load(repaired(accepted)).kernels.keys() == accepted.kernels.keys()
            assert anyspv.load(disassemble(accepted).encode("utf-8", "surrogateescape")).version == accepted.version
    assert 75 < refused < 150
