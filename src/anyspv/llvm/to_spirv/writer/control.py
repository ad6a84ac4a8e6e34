"""Blocks, branches and phis, and the source line of each instruction."""

from anyspv.errors import Error, UnsupportedError
from anyspv.llvm.ir.metadata import Position, place_of
from anyspv.llvm.ir.model import Function, Instruction
from anyspv.llvm.ir.types import width
from anyspv.llvm.to_spirv.writer.annotations import decorate_as_listed
from anyspv.llvm.to_spirv.writer.arithmetic import common_type
from anyspv.llvm.to_spirv.writer.body import HANDLERS, Body, writes
from anyspv.llvm.to_spirv.writer.memory import allocate
from anyspv.spirv import instruction as spv
from anyspv.spirv.grammar import Op
from anyspv.spirv.instruction import NO_ID, Id, Wide

_MAX_CASES = 16_383  # one of SPIR-V's universal limits

Code = list[spv.Instruction]


@writes("br")
def _branch(f: Body, inst: Instruction) -> Id:
    targets = [f.labels[label] for label in inst.labels]
    if targets[0] == targets[-1]:
        return f.apply(Op.Branch, inst, targets[0])
    return f.apply(
        Op.BranchConditional, inst, f[inst.operands[0]], *targets, *(inst.indices if any(inst.indices) else ())
    )


@writes("switch")
def _switch(f: Body, inst: Instruction) -> Id:
    selector, *cases = inst.operands
    if len(cases) > _MAX_CASES:
        raise UnsupportedError(f"it has over SPIR-V's limit of {_MAX_CASES} cases", remedy="split it, or use a table")
    bits, operands = width(selector.type), list[int]([f[selector], f.labels[inst.labels[0]]])
    for case, label in zip(cases, inst.labels[1:], strict=True):
        operands += [(Wide if bits > 32 else int)((case.integer or 0) % (1 << bits)), f.labels[label]]
    return f.apply(Op.Switch, inst, *operands)


@writes("ret")
def _return(f: Body, inst: Instruction) -> Id:
    return f.apply(Op.ReturnValue if inst.operands else Op.Return, inst, *map(f.exact, inst.operands))


@writes("unreachable")
def _unreachable(f: Body, inst: Instruction) -> Id:
    return f.apply(Op.Unreachable, inst)


@writes("phi")
def _phi(f: Body, inst: Instruction) -> Id:
    """Its operands follow, once every block is written."""
    known = [value for value in inst.operands if value.is_constant or value.name in f.values]
    return f.emit(Op.Phi, common_type(f, known, inst.type))


def _move_to(f: Body, position: Position | None) -> None:
    if position is None:
        f.emit(Op.NoLine, NO_ID)
    else:
        f.emit(Op.Line, NO_ID, f.edit.intern(Op.String, NO_ID, position.file), position.line, position.column)


def _is_variable(inst: Instruction) -> bool:
    return inst.op == "alloca" and not inst.operands


class _Blocks:
    def __init__(self, f: Body, function: Function) -> None:
        self.f, self.function = f, function
        self.code: dict[str, Code] = {block.label: [] for block in function.blocks}
        self.phis: list[tuple[Instruction, Code, int]] = []

    def _placed(self, error: Error, inst: Instruction) -> Error:
        error.place = place_of(self.f.unit.llvm, self.function, inst)
        return error

    def write(self, label: str, instructions: list[Instruction], is_first: bool) -> None:
        f, code, position = self.f, self.code[label], None
        f.casts = {}
        with f.edit.writing_to(code):
            f.emit(Op.Label, NO_ID, result=f.labels[label])
            for inst in sorted(instructions, key=_is_variable, reverse=True) if is_first else instructions:
                own = f.unit.metadata.position(inst.attached("!dbg")) if inst.metadata else None
                if own != position and inst.op != "phi":
                    _move_to(f, position := own)
                start = len(code)
                try:
                    result = allocate(f, inst, True) if is_first and _is_variable(inst) else HANDLERS[inst.op](f, inst)
                    if (node := inst.metadata and inst.attached("!spirv.Decorations")) and code[start:] and result:
                        decorate_as_listed(f.unit, result, node)
                except Error as error:
                    raise self._placed(error, inst) from None
                f.values[inst.name] = result
                if inst.op == "phi":
                    self.phis.append((inst, code, start))

    def feed_phis(self) -> None:
        """Any cast goes at the end of the predecessor."""
        f, casts = self.f, {label: Code() for label in self.code}
        for inst, code, at in self.phis:
            operands = []
            for value, label in zip(inst.operands, inst.labels, strict=True):
                f.casts = {}
                with f.edit.writing_to(casts[label]):
                    try:
                        operands += [f.fitted(value, code[at].type), f.labels[label]]
                    except Error as error:
                        raise self._placed(error, inst) from None
            code[at] = code[at]._replace(operands=tuple(operands))
        for label, code in self.code.items():
            code[-1:-1] = casts[label]


def write_blocks(f: Body, function: Function) -> Code:
    blocks, first = _Blocks(f, function), function.blocks[0]
    f.has_dynamic_memory = any(
        inst.op == "alloca" and (inst.operands or block is not first)
        for block in function.blocks
        for inst in block.code
    )
    for block in function.blocks:
        blocks.write(*block, is_first=block is first)
    blocks.feed_phis()
    return [inst for code in blocks.code.values() for inst in code]
