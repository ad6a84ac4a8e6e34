"""Each kind of fault has a kernel that commits it, and differs in one argument from a launch that does not."""

import re

import numpy as np
import pytest
from support.kernels import kernel

import anyspv

BARRIER = "OpControlBarrier %int_2 %int_2 %int_0x110"
TILE = "%tile = OpVariable %local_array8_int Workgroup"
TABLE = """%numbers = OpConstantComposite %array2_int %int_5 %int_6
           %table = OpVariable %constant_array2_int UniformConstant %numbers"""
TWO_GLOBALS = """%first = OpVariable %global_array2_int CrossWorkgroup
                 %second = OpVariable %global_array2_int CrossWorkgroup"""
SUBGROUPS = {"capabilities": ["Groups", "SubgroupDispatch"], "modes": "OpExecutionMode %main SubgroupSize 4"}


def element(name, space, base, index):
    chain = "OpAccessChain" if base in ("tile", "table", "own", "first", "second") else "OpPtrAccessChain"
    return f"%{name} = {chain} %{space}_int %{base} %{index}"


def write(name, space, base, index):
    return f"{element(name, space, base, index)}\nOpStore %{name} %int_1"


def read(name, space, base, index):
    """The value is kept, in this work-item's element of `out`."""
    return f"""{element(name, space, base, index)}
               %{name}_value = OpLoad %int %{name}
               {element(f"{name}_out", "global", "out", "gid")}
               OpStore %{name}_out %{name}_value"""


def below(left, right, body, label="then"):
    return f"""%{label}_test = OpSLessThan %bool %{left} %{right}
               OpBranchConditional %{label}_test %{label} %{label}_end
               %{label} = OpLabel
               {body}
               {"" if body.endswith(("OpReturn", "OpUnreachable")) else f"OpBranch %{label}_end"}
               %{label}_end = OpLabel"""


MOVED = "%moved = OpIAdd %long %lid %n"
OTHER = "%other = OpBitwiseXor %long %lid %n"
OWN = "%own = OpVariable %private_array8_int Function"
FILL = write("mine", "local", "tile", "lid")
ANY = "%any = OpSelect %generic_int %picks %a %b"


def case(name, body, passing, failing, message, **parts):
    return pytest.param(body, parts, passing, failing, message, id=name)


# fmt: off
CASES = [
    case("global-past-the-end", [MOVED, write("p", "global", "out", "moved")], 8, 9,
         r"work-item 7 .*out of bounds: it writes 4 bytes at offset 64 of argument 0 \(out\), which has 64 bytes"),
    case("global-before-the-start", ["%moved = OpIAdd %long %gid %n", read("p", "global", "out", "moved")], 0, -1,
         r"work-item 0 .*out of bounds: it reads 4 bytes at offset -4 of argument 0"),
    case("global-far-away", [read("p", "global", "next", "n")], 0, 1 << 50, "out of bounds"),
    case("global-unused-load", [element("p", "global", "out", "n"), "%x = OpLoad %int %p"], 15, 16, "out of bounds"),
    case("global-straddling", [element("p", "global", "out", "n"), "%wide = OpBitcast %global_int2 %p",
                               "OpStore %wide %int2_1"], 14, 15, "out of bounds: it writes 8 bytes at offset 60"),
    case("global-atomic", [element("p", "global", "out", "n"), "%x = OpAtomicIIncrement %int %p %int_1 %int_0"],
         15, 16, "out of bounds: it updates"),
    case("global-vload", ["%x = OpExtInst %int4 %std vloadn %n %out 4"], 3, 4,
         "OpExtInst.*reads 16 bytes at offset 64"),
    case("global-copy", ["OpCopyMemorySized %out %next %n"], 0, 65, "reads 65 bytes at offset 0 of argument 1"),
    case("global-through-an-integer", ["%a = OpConvertPtrToU %long %out", "%b = OpIAdd %long %a %n",
                                       "%p = OpConvertUToPtr %global_int %b", "OpStore %p %int_1"],
         60, 64, "offset 64 of argument 0"),
    case("global-through-a-choice", ["%picks = OpULessThan %bool %lid %long_4",
                                     "%any = OpSelect %global_int %picks %next %out", write("p", "global", "any", "n")],
         0, -1, r"work-item 0 .*offset -4 of argument 1 \(next\)"),
    case("global-through-memory", ["%slots = OpVariable %private_array2_global_int Function",
                                   "%which = OpBitwiseAnd %long %lid %long_1",
                                   "%slot = OpAccessChain %private_global_int %slots %which",
                                   element("inner", "global", "out", "long_1"), "OpStore %slot %inner Volatile",
                                   "%found = OpLoad %global_int %slot Volatile", write("p", "global", "found", "n")],
         14, 15, "offset 64 of argument 0"),
    case("global-in-a-loop", ["OpBranch %loop", "%loop = OpLabel", "%p = OpPhi %global_int %out %entry %q %loop",
                              "%i = OpPhi %long %long_1 %entry %j %loop", "OpStore %p %int_1",
                              element("q", "global", "p", "long_1"), "%j = OpIAdd %long %i %long_1",
                              "%more = OpULessThan %bool %i %n", "OpBranchConditional %more %loop %end",
                              "%end = OpLabel"], 16, 17, "offset 64 of argument 0"),
    case("global-variable", [write("p", "global", "first", "n"), write("q", "global", "second", "long_0")], 1, 2,
         "offset 8 of the global variable first, which has 8", declarations=TWO_GLOBALS,
         modes='OpName %first "first"'),
    case("later-global-variable", [write("p", "global", "second", "n")], 0, -1, "offset -4 of the global variable",
         declarations=TWO_GLOBALS),
    case("constant-variable", [read("p", "constant", "table", "n")], 1, 2, "offset 8 of the constant variable",
         declarations=TABLE),
    case("constant-argument", [read("p", "constant", "fixed", "n")], 3, 4, "offset 16 of argument 2"),
    case("local-variable", [MOVED, write("p", "local", "tile", "moved")], 0, 1,
         "work-item 7 .*offset 32 of the local variable tile", declarations=TILE, modes='OpName %tile "tile"'),
    case("local-argument", [MOVED, write("p", "local", "scratch", "moved")], 0, 1, "offset 32 of local argument 3"),
    case("private", [OWN, write("p", "private", "own", "n")], 7, 8, "offset 32 of the private variable own",
         modes='OpName %own "own"'),
    case("private-at-a-constant-index", [OWN, below("n", "long_0", write("p", "private", "own", "long_8"))], 0, -1,
         "offset 32 of the private variable"),
    case("private-at-a-negative-constant", [OWN, below("n", "long_0", read("p", "private", "own", "long_n1"))], 0, -1,
         "offset -4 of the private variable"),
    case("generic", [OWN, element("start", "private", "own", "long_0"), "%a = OpPtrCastToGeneric %generic_int %start",
                     "%b = OpPtrCastToGeneric %generic_int %out", "%picks = OpIEqual %bool %lid %long_5", ANY,
                     write("p", "generic", "any", "n")], 7, 8, "work-item 5 .*private variable"),
    case("null-argument", [below("n", "long_0", write("p", "global", "nothing", "long_3"))], 0, -1,
         r"null pointer: it writes 4 bytes at offset 12 of argument 4 \(nothing\)"),
    case("null-constant", [below("n", "long_0", "OpStore %null_global_int %int_1")], 0, -1, "null pointer"),
    case("null-local", [below("n", "long_0", "%x = OpLoad %int %null_local_int")], 0, -1, "null pointer: it reads"),
    case("wild-pointer", ["%p = OpConvertUToPtr %global_int %n", below("long_0", "n", "OpStore %p %int_1")],
         0, 0x123450, "at 0x123450, which is in no argument"),
    *(case(f"misaligned-{space}", [OWN, element("start", space, base, "long_0"),
                                   f"%bytes = OpBitcast %{space}_char %start",
                                   f"%moved = OpPtrAccessChain %{space}_char %bytes %n",
                                   f"%p = OpBitcast %{space}_int %moved",
                                   below("lid", "long_1", "%x = OpLoad %int %p" if space == "constant"
                                         else "OpStore %p %int_1")], 4, 2, "misaligned access: .* multiple of 4")
      for space, base in [("global", "out"), ("constant", "fixed"), ("local", "scratch"), ("private", "own")]),
    case("misaligned-vector", [element("start", "global", "out", "n"), "%p = OpBitcast %global_int4 %start",
                               "OpStore %p %int4_1 Aligned 16"], 4, 1, "misaligned access: .* multiple of 16"),
    *(case(f"read-only-{name}", [element("start", "constant", base, "long_0"), "%a = OpConvertPtrToU %long %start",
                                 "%p = OpConvertUToPtr %global_int %a", below("n", "long_0", "OpStore %p %int_1")],
           0, -1, "write to read-only memory", declarations=TABLE)
      for name, base in [("argument", "fixed"), ("variable", "table")]),
    case("read-only-by-promise", [below("n", "long_0", "OpStore %next %int_1")], 0, -1,
         "write to read-only memory: .*argument 1", annotations="OpDecorate %next FuncParamAttr NoWrite"),
    case("barrier-in-a-condition", [below("lid", "n", BARRIER)], 8, 3,
         "divergent barrier: only 3 of the work-group's 8"),
    case("barrier-after-a-return", [below("lid", "n", "OpReturn"), BARRIER], 0, 1, "work-item 1 .*only 7 of"),
    case("barrier-in-each-branch", [below("lid", "n", f"{BARRIER}\nOpReturn"), BARRIER], 8, 4, "only 4 of"),
    case("barrier-in-an-uneven-loop", ["%limit = OpIMul %long %lid %n", "OpBranch %loop", "%loop = OpLabel",
                                       "%i = OpPhi %long %long_0 %entry %j %loop", BARRIER,
                                       "%j = OpIAdd %long %i %long_1", "%more = OpULessThan %bool %i %limit",
                                       "OpBranchConditional %more %loop %end", "%end = OpLabel"], 0, 1, "only 7 of"),
    case("barrier-of-a-collective", [below("lid", "n", "%x = OpGroupIAdd %int %int_2 Reduce %int_1")], 8, 4,
         "OpGroupIAdd.*divergent barrier", **SUBGROUPS),
    case("race-of-writes", ["%at = OpIMul %long %lid %n", write("p", "local", "scratch", "at")], 1, 0,
         r"work-item 1 .*race on local memory: it writes 4 bytes at offset 0 .*work-item 0 \(.*\) writes it too"),
    case("race-of-a-read-after-a-write", [FILL, below("n", "long_1", BARRIER), read("p", "local", "tile", "long_0")],
         0, 1, "race on local memory: it reads", declarations=TILE),
    case("race-of-a-read-too-early", [FILL, OTHER, read("p", "local", "tile", "other")], 0, 7, "race on local memory",
         declarations=TILE),
    case("race-of-a-write-after-reads", [FILL, BARRIER, read("p", "local", "tile", "long_7"),
                                         below("n", "long_1", BARRIER), write("q", "local", "tile", "lid")], 0, 1,
         "work-item 7 .*work-item 0 .* reads it too", declarations=TILE),
    case("race-with-an-atomic", [FILL, BARRIER, element("p", "local", "tile", "long_0"),
                                 "%x = OpAtomicIIncrement %int %p %int_2 %int_0", below("n", "long_1", BARRIER),
                                 read("q", "local", "tile", "long_0")], 0, 1,
         "race on local memory", declarations=TILE),
    case("race-within-a-word", ["%bytes = OpBitcast %local_char %scratch", "%at = OpUDiv %long %lid %n",
                                "%p = OpPtrAccessChain %local_char %bytes %at", "OpStore %p %char_1"], 1, 2,
         "race on local memory: it writes 1 byte at"),
    case("race-through-a-generic-pointer", ["%a = OpPtrCastToGeneric %generic_int %scratch",
                                            "%b = OpPtrCastToGeneric %generic_int %out",
                                            "%picks = OpULessThan %bool %lid %n", ANY, "OpStore %any %int_1"], 1, 2,
         "race on local memory"),
    case("race-beyond-a-sub-group", [FILL, "OpControlBarrier %int_3 %int_3 %int_0x110", OTHER,
                                     read("p", "local", "tile", "other")], 3, 4, "race on local memory",
         declarations=TILE, **SUBGROUPS),
    case("race-within-a-sub-group", ["%x = OpGroupIAdd %int %int_3 Reduce %int_1", "%at = OpUDiv %long %lid %n",
                                     write("p", "local", "scratch", "at")], 1, 2, "race on local memory", **SUBGROUPS),
    case("unwritten", [below("lid", "n", FILL), BARRIER, read("p", "local", "tile", "long_6")], 7, 6,
         "uninitialised read: it reads 4 bytes at offset 24 .* never written", declarations=TILE),
    case("unwritten-in-a-later-group", [below("group_id", "n", FILL), BARRIER, read("p", "local", "tile", "lid")], 2, 1,
         r"work-item 8 \(local id 0 in work-group 1\).*never written", declarations=TILE),
    case("unwritten-vector-sum", ["%p = OpBitcast %local_int4 %scratch", below("lid", "n", "OpStore %p %int4_0"),
                                  BARRIER, below("lid", "long_1", """%old = OpLoad %int4 %p
                                                                     %new = OpIAdd %int4 %old %int4_1
                                                                     OpStore %p %new""", "add"),
                                  BARRIER, read("q", "local", "scratch", "long_3")], 1, 0,
         "never written"),
    case("unwritten-counter", [below("lid", "n", "OpStore %scratch %int_0"), BARRIER,
                               "%x = OpAtomicIIncrement %int %scratch %int_2 %int_0"], 1, 0, "never written"),
    *(case(f"division-{op}", ["%by = OpISub %long %gid %n", f"%x = Op{op} %long %long_7 %by"], 16, 11,
           f"work-item 11 .*Op{op}.*integer division by zero")
      for op in ("UDiv", "SDiv", "UMod", "SRem", "SMod")),
    case("division-of-one-lane", ["%by = OpCompositeConstruct %long2 %long_1 %n", "%x = OpSDiv %long2 %long2_7 %by"],
         1, 0, "division by zero"),
    case("division-by-a-constant", [below("n", "long_0", "%x = OpUDiv %int %int_1 %int_0")], 0, -1, "division by zero"),
    case("unreachable", [below("n", "gid", "OpUnreachable")], 15, 12, "work-item 13 .*reached OpUnreachable"),
]
# fmt: on


@pytest.mark.parametrize(("body", "parts", "passing", "failing", "message"), CASES)
def test_a_fault_is_found_and_its_absence_too(body, parts, passing, failing, message):
    parameters = "global_int out, global_int next, constant_int fixed, local_int scratch, global_int nothing, long n"
    module = kernel("\n".join(body), parameters, **parts)
    launch = anyspv.build(module, checked=True)["main"]
    both = np.zeros(32, np.int32)  # the second argument starts where the first ends
    arguments = (both[:16], both[16:], np.zeros(4, np.int32), anyspv.Local(np.int32, 8), None)

    with pytest.raises(anyspv.KernelFault, match=re.compile(f"kernel main, .*{message}", re.DOTALL)):
        launch(*arguments, failing, global_size=16, local_size=8)

    assert not both[16:].any()
    launch(*arguments, passing, global_size=16, local_size=8)
