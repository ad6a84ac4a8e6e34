"""Blocks, branches, phis, hints and inline assembly."""

from collections import defaultdict
from collections.abc import Sequence

from anyspv.environments.translated import is_debug_set
from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.graph import reverse_postorder
from anyspv.llvm.ir.constants import from_bits
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.printer import quoted
from anyspv.llvm.lowering.body import Body, Handlers, is_aggregate
from anyspv.spirv.flow import successors
from anyspv.spirv.grammar import Decoration, Enumerant, Op, OpenCLStd
from anyspv.spirv.index import Block, Function
from anyspv.spirv.instruction import Id, Instruction

HANDLERS = Handlers()

_HINTS = (
    Op.Nop,
    Op.Line,
    Op.NoLine,
    Op.LoopMerge,
    Op.SelectionMerge,
    Op.LoopControlINTEL,
    Op.LifetimeStart,
    Op.LifetimeStop,
    Op.AssumeTrueKHR,
    Op.UntypedPrefetchKHR,
    Op.SubgroupBlockPrefetchINTEL,
)
HANDLERS.update(dict.fromkeys(_HINTS, lambda f, inst: None))


def standard_function(f: Body, inst: Instruction) -> Enumerant | None:
    """The function of OpenCL.std that an OpExtInst calls, or None for a hint or debug information."""
    imported, number = inst.operands[:2]
    name = f.module.definitions[imported].operands[0]
    if is_debug_set(name):
        return None
    if name != "OpenCL.std" or number not in OpenCLStd.by_value:
        raise UnsupportedError(f"instruction {number} of {name!r} is not supported", remedy="use OpenCL.std")
    return None if number == OpenCLStd.prefetch else OpenCLStd.by_value[number]


def _label(block: Id) -> str:
    return f"%b{block:d}"


@HANDLERS.of(Op.Branch)
def _branch(f: Body, inst: Instruction) -> None:
    f.jump(_label(inst.operands[0]))


@HANDLERS.of(Op.BranchConditional)
def _branch_conditional(f: Body, inst: Instruction) -> None:
    condition, taken, other = inst.operands[:3]
    f.unit.mark(f, inst)
    f.branch(f[condition], _label(taken), _label(other))


@HANDLERS.of(Op.Switch)
def _switch(f: Body, inst: Instruction) -> None:
    selector, default, cases = f[inst.operands[0]], inst.operands[1], inst.operands[2:]
    targets = {from_bits(selector.type, bits): _label(to) for bits, to in zip(cases[::2], cases[1::2], strict=True)}
    if 2 * len(targets) != len(cases):
        raise InvalidModuleError("two cases have the same value", remedy="rebuild the module from its source")
    f.unit.mark(f, inst)
    f.switch(selector, _label(default), targets)


@HANDLERS.of(Op.Return)
def _return(f: Body, inst: Instruction) -> None:
    f.ret()


@HANDLERS.of(Op.AsmCallINTEL)
def _inline_assembly(f: Body, inst: Instruction) -> Value:
    assembly = f.module.definitions[inst.operands[0]]
    types = [f.module.types[inst.type], *map(f.module.type_of, inst.operands[1:])]
    if assembly.op != Op.AsmINTEL or any(map(is_aggregate, types)):
        cause = "inline assembly must be an OpAsmINTEL that takes and gives scalars, vectors or pointers"
        raise UnsupportedError(cause, remedy="give each statement one output")
    effect = "sideeffect " * (Decoration.SideEffectsINTEL in f.module.decorations_of(assembly.id))
    code, constraints = map(quoted, assembly.operands[2:])
    return f.call(f.type(inst), f"asm {effect}{code}, {constraints}", f.operands(inst, 1))


def _terminator(block: Block) -> int:
    """Its index; line information may follow it."""
    return next(n for n in reversed(range(len(block.body))) if block.body[n].op.category == "Control-Flow")


def _reachable_blocks(function: Function) -> list[Block]:
    """In reverse postorder, so that definitions precede uses whatever order the producer chose."""
    blocks = {block.label: block for block in function.blocks}
    order = reverse_postorder([function.blocks[0].label], lambda label: successors(blocks[label]))
    return [blocks[label] for label in order]


def _incoming(f: Body, phi: Instruction, edges: Sequence[Id]) -> list[tuple[Id, Id]]:
    """(value, predecessor) for each edge: LLVM wants a predecessor as often as it branches here."""
    given = dict(zip(phi.operands[1::2], phi.operands[::2], strict=True))
    if missing := set(edges) - given.keys():
        raise f.module.error(InvalidModuleError, phi, f"it has no value for the branch from {min(missing)!r}")
    return [(given[edge], edge) for edge in edges]


def write_blocks(f: Body, function: Function) -> None:
    """Write the function's code; its parameters must have their values."""
    blocks = _reachable_blocks(function)
    edges: dict[Id, list[Id]] = defaultdict(list)
    for block in blocks:
        for target in successors(block):
            edges[target].append(block.label)

    # An aggregate phi has a mailbox, which each predecessor fills before it branches.
    phis = {block.label: [inst for inst in block.body if inst.op == Op.Phi] for block in blocks}
    mailboxes: dict[Id, Value] = {}
    posts: dict[Id, list[tuple[Instruction, Id]]] = defaultdict(list)
    for label, own_phis in phis.items():
        for phi in own_phis:
            if is_aggregate(f.module.types[phi.type]):
                mailboxes[phi.id] = f.slot(phi)
                for value, edge in dict.fromkeys(_incoming(f, phi, edges[label])):
                    posts[edge].append((phi, value))

    unfinished = []
    f.jump(_label(blocks[0].label))
    for block in blocks:
        f.start(_label(block.label))
        for phi in sorted(phis[block.label], key=lambda phi: phi.id in mailboxes):
            if phi.id in mailboxes:
                own, f.values[phi.id] = f.module.types[phi.type], f.slot(phi)
                f.store_value(own, f[phi.id], mailboxes[phi.id], own.alignment)
            else:
                f.values[phi.id] = f.phi(f.type(phi))
                unfinished.append((phi, block.label))
        end = _terminator(block)
        for inst in block.body[:end]:
            if inst.op != Op.Phi:
                f.translate(inst)
        for phi, value in posts[block.label]:
            own = f.module.types[phi.type]
            f.assign(own, mailboxes[phi.id], value, own.alignment)
        f.translate(block.body[end])

    for phi, label in unfinished:
        for value, edge in _incoming(f, phi, edges[label]):
            f.feed(f[phi.id], f[value], _label(edge))
