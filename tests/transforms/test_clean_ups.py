"""The editor, and the passes that linking and retargeting share."""

import numpy as np
import pytest
from support.kernels import kernel, kernel_text
from support.outside import YARDSTICK, spirv_val

import anyspv
from anyspv.spirv.grammar import Decoration, Op
from anyspv.spirv.parsing import parse
from anyspv.transforms.dead_code import UseGraph, keep_kernels
from anyspv.transforms.declarations import declare_features
from anyspv.transforms.editor import Editor
from anyspv.transforms.merge import compact_ids, merge_equal


def valid(module):
    return anyspv.load(parse(bytes(module)))


def test_an_edit_reuses_types_and_replaces_every_use():
    module = kernel(
        "%a = OpIAdd %int %n %n\n%b = OpCopyObject %int %a\nOpStore %out %b",
        "global_int out, int n",
        annotations="OpDecorate %a NoSignedWrap",
    )
    edit = Editor(module)
    add, copy = module.with_opcode(Op.IAdd, Op.CopyObject)
    edit.replace(copy, add.id)
    edit.replace(add, edit.apply(Op.IMul, add.operands[0], edit.uint(3)))
    after = valid(edit.finish())
    assert (len(after.with_opcode(Op.TypeInt)), after.with_opcode(Op.Decorate)) == (1, [])
    out = np.zeros(1, "i4")
    anyspv.build(after)["main"](out, 5, global_size=1)
    assert out.tolist() == [15]


def test_a_declaration_moves_ahead_of_an_earlier_one_that_comes_to_use_it():
    module = kernel(declarations="%box = OpTypeStruct %int\n%late = OpTypeFloat 32")
    edit = Editor(module)
    (box,) = module.with_opcode(Op.TypeStruct)
    edit.change(box, box._replace(operands=(edit.float_type(32, 4),)))
    assert valid(edit.finish()).types[box.id].size == 16


def node(name, payload):
    return f"""
        OpTypeForwardPointer %to_{name} CrossWorkgroup
        %{name} = OpTypeStruct %{payload} %to_{name}
        %to_{name} = OpTypePointer CrossWorkgroup %{name}
    """


@pytest.mark.parametrize(
    ("declarations", "annotations", "structs"),
    [
        pytest.param("%a = OpTypeStruct %int\n%b = OpTypeStruct %int", "", 1, id="equal"),
        pytest.param("%a = OpTypeStruct %int\n%b = OpTypeStruct %int", "OpDecorate %b CPacked", 2, id="decorated"),
        pytest.param(node("a", "int") + node("b", "int"), "", 1, id="recursive"),
        pytest.param(node("a", "int") + node("b", "float"), "", 2, id="recursive-and-different"),
    ],
)
def test_merging_types(declarations, annotations, structs):
    after = valid(merge_equal(kernel(declarations=declarations, annotations=annotations)))
    assert len(after.with_opcode(Op.TypeStruct)) == structs
    spirv_val(after)


SPARE = {
    "declarations": "%spare = OpVariable %global_double CrossWorkgroup\n%knob = OpSpecConstant %int 1",
    "annotations": """
        OpDecorate %knob SpecId 3
        OpDecorate %group Alignment 8
        %group = OpDecorationGroup
        OpGroupDecorate %group %spare %out
    """,
    "interface": "%spare",
}


def drop_dead_code(module, keep_exports=True):
    graph = UseGraph(module)
    return graph.keep(graph.entries, graph.exports() if keep_exports else ())


def test_dead_code_takes_its_decorations_and_interface_entries():
    module = kernel("", "global_int out", version=(1, 4), **SPARE)
    after = valid(declare_features(drop_dead_code(module)))
    assert (after.entry_points[0].interface, after.capabilities) == ((), {"Addresses", "Kernel"})
    assert after.decorations_of(after.kernels["main"].parameters[0].id) == {Decoration.Alignment: (8,)}
    assert [constant.spec_id for constant in after.spec_constants] == [3]
    assert drop_dead_code(module, keep_exports=False).spec_constants == ()
    assert drop_dead_code(after) is after
    spirv_val(after)


def test_debug_information_does_not_keep_a_variable_alive():
    debug = """
        %spare = OpVariable %global_int CrossWorkgroup
        %source = OpExtInst %void %debug DebugSource %text
        %unit = OpExtInst %void %debug DebugCompilationUnit 65536 4 %source OpenCL_C
        %kind = OpExtInst %void %debug DebugTypeBasic %text %int_32 Signed
        %about = OpExtInst %void %debug DebugGlobalVariable %text %kind %source 1 1 %unit %text %spare None
    """
    text = kernel_text(declarations=debug, modes='%text = OpString "spare"')
    module = anyspv.load(
        text.replace("OpMemoryModel", '%debug = OpExtInstImport "OpenCL.DebugInfo.100"\nOpMemoryModel').encode()
    )
    after = valid(drop_dead_code(module))
    assert Op.Variable not in after.opcodes
    assert "DebugGlobalVariable" in {inst.operands[1].name for inst in after.with_opcode(Op.ExtInst)}
    spirv_val(after)


def test_keeping_a_kernel_and_compacting_ids():
    module = anyspv.load(YARDSTICK / "kernels/reduce.llvm23.spv")
    after = valid(compact_ids(keep_kernels(module, ["reduce"])))
    assert (len(module.functions), len(after.functions)) == (2, 1)
    assert sorted(after.definitions) == list(range(1, after.header.bound))
    spirv_val(after)
