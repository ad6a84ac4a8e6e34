"""The `assert` of SYCL and Triton, which calls a function that their runtimes link in."""

from anyspv.spirv.grammar import Decoration, Op, OpenCLStd, StorageClass
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import ACCESS_CHAINS
from anyspv.transforms.editor import Declined
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_SYMBOL = "__devicelib_assert_fail"  # (expression, file, line, function, then the global and local ids)


def _text(module: Module, pointer: Id) -> bytes:
    """The constant string that it plainly points to the start of, or nothing."""
    inst = module.definitions[pointer]
    while inst.op is not Op.Variable:
        op, operands = inst.operation
        if op not in (Op.Bitcast, Op.PtrCastToGeneric, *ACCESS_CHAINS) or any(
            module.integer(n) != 0 for n in operands[1:]
        ):
            return b""
        inst = module.definitions[operands[0]]
    held = module.definitions[inst.operands[-1]] if inst.operands[1:] else inst
    if held.op is not Op.ConstantComposite:
        return b""
    return bytes((module.integer(each) or 0) & 0xFF for each in held.operands).partition(b"\0")[0]


def _literal(edit: Rewriter, text: bytes) -> Id:
    char, constant = edit.int_type(8), StorageClass.UniformConstant
    array = edit.intern(Op.TypeArray, NO_ID, char, edit.uint(len(text) + 1))
    contents = edit.intern(Op.ConstantComposite, array, *(edit.constant(char, byte) for byte in text + b"\0"))
    return edit.point_at(char, edit.intern(Op.Variable, edit.pointer_type(constant, array), constant, contents))


def _fail(call: Instruction, edit: Rewriter) -> None:
    if len(call.operands) < 5 or edit.module.type_of(call.operands[3]).kind != "int":
        raise Declined("it is not called with an expression, a file, a line and a function", sites=[call])
    _, expression, file, line, function, *_ = call.operands
    texts = (_text(edit.module, each)[:1000].replace(b"%", b"%%") or b"?" for each in (file, function, expression))
    message = _literal(edit, b"%s:%%d: %s: assertion failed: %s\n" % tuple(texts))
    edit.std(OpenCLStd.printf, edit.int_type(32), message, edit.convert(Op.SConvert, edit.int_type(32), line))
    edit.trap()
    edit.erase(call)


@rule("assertions", f"the import {_SYMBOL}", whole_module=True, summary="printed the message, and trapped")
def assertions(edit: Rewriter) -> Module:
    module = edit.module
    for call in module.with_opcode(Op.FunctionCall):
        if _SYMBOL in module.decorations_of(call.operands[0]).get(Decoration.LinkageAttributes, ()):
            _fail(call, edit)
    return edit.finish()
