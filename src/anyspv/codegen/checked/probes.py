"""Put a call before everything in a translated kernel that can fault.

These are the primitives that result. All but `variable` may not return, so LLVM keeps each before what it guards.

    check.KIND.SPACE(address, bytes, alignment, promised alignment, position)      KIND in VERBS
    check.division(divisor is zero, position)
    check.barrier(position)
    check.unreachable(position)
    check.begin(linear group id, linear local id, work-group size)
    check.variable(address, size, owner)        gives the address, of a variable in the program's data block
"""

from collections.abc import Mapping, Sequence

from anyspv.codegen.checked.protocol import Owner, program_variables
from anyspv.codegen.ir.reader.layout import size_of
from anyspv.llvm.defining import define_inlined
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.constants import FALSE, TRUE, constant
from anyspv.llvm.ir.edit import prepend_argument, prepend_parameter, rewrite_function
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import lanes, space_of, suffix, width
from anyspv.llvm.kernel import KernelCode, builtins
from anyspv.llvm.primitives import CONSTANT, GENERIC, KERNEL_SYMBOL, PRIVATE, PURE
from anyspv.spirv.grammar import MemoryAccess, Op
from anyspv.spirv.module import Module
from anyspv.spirv.positions import Position

VERBS = {
    "read": "reads",
    "copy": "reads",  # a vector or aggregate, whose padding need not have been written
    "edit": "reads",  # a vector, only to replace some lanes: the others need not have been written
    "write": "writes",
    "atomic_read": "reads",
    "atomic_write": "writes",
    "atomic_update": "updates",
}

_OPAQUE = "nomerge nounwind memory(inaccessiblemem: readwrite)"
# Their memory is ours.
_TRUSTED = ("@helper.print", "@helper.trap", "@helper.workgroup", "@helper.combine", "@helper.broadcast")
_BORROWS_POSITION = ("@helper.", "@library.")
_POSITION = Value("i32", "%check.position")
_ATOMIC_KINDS = {"load": "atomic_read", "store": "atomic_write", "xchg": "atomic_write"}
_LANE_MOVES = ("insertelement", "extractelement", "shufflevector", "freeze")


def _check(f: Builder, name: str, *arguments: Value) -> None:
    f.external("void", f"@anyspv.check.{name}", arguments, _OPAQUE)


def _define_guard(module: ll.Module, name: str, arguments: Sequence[Value]) -> None:
    """An access that is plainly within a private variable needs no test, and then LLVM can keep that in registers.

    Only the largest estimate tells an `external` local variable, whose accesses must all be seen, from such a one.
    """
    f = Builder(module)
    address, nbytes, _, promised, _ = parameters = [f.register(argument.type) for argument in arguments]
    size = f"@llvm.objectsize.i64.{suffix(address.type)}"
    least, most = (f.external("i64", size, [address, is_least, TRUE, FALSE]) for is_least in (TRUE, FALSE))
    inside = f.binary("and", f.compare("uge", least, nbytes), f.compare("ne", most, -1))
    rest = f.binary("and", f.reinterpret(address, "i64"), f.binary("sub", promised, 1))
    with f.when(f.binary("and", inside, f.compare("eq", rest, 0))):
        f.ret()
    _check(f, name, *parameters)
    f.ret()
    define_inlined(f, f"@guard.{name}", "void", parameters)


def _promised_alignment(position: Position) -> int:
    """The translator passes on only what a scalar needs; a GPU would hold a vector to all of it."""
    inst = position.instruction
    operands = inst.operands[{Op.Load: 1, Op.Store: 2}.get(inst.op, len(inst.operands)) :]
    return int(operands[1]) if operands and operands[0] & MemoryAccess.Aligned else 1


def _edited_vectors(function: ll.Function) -> set[str]:
    """The loads whose lanes are only moved about and stored back, which is how compilers write `v.xy = ...`."""
    loads: dict[str, set[tuple[str, Value]]] = {}  # for each register, the loads that it has lanes of, and from where
    edited = set()
    for inst in function.instructions():
        if inst.op == "load" and lanes(inst.type):
            loads[inst.name] = {(inst.name, inst.address)}
        elif inst.op in _LANE_MOVES:
            loads[inst.name] = {load for operand in inst.operands for load in loads.get(operand.name, ())}
        elif inst.op == "store":
            edited |= {result for result, address in loads.get(inst.operands[0].name, ()) if address == inst.address}
    return edited


class _Probes:
    """Of one function."""

    def __init__(
        self, function: ll.Function, positions: Sequence[Position], variables: Mapping[int, tuple[Owner, int]]
    ) -> None:
        self.positions, self.variables = positions, variables
        self.borrows = function.symbol.startswith(_BORROWS_POSITION)
        self.trusted = function.symbol.startswith(_TRUSTED)
        self.position, self.promised = _POSITION if self.borrows else constant("i32", -1), 1
        self.allocas = {inst.name: inst for inst in function.blocks[0].code if inst.op == "alloca"}
        self.edited = _edited_vectors(function)

    def access(self, f: Builder, kind: str, address: Value, nbytes: Value, alignment: int) -> None:
        promised, self.promised = max(alignment, self.promised), 1
        own = self.allocas.get(address.name)
        if own and nbytes.integer in range(size_of(own.inner) + 1) and promised <= own.access.alignment:
            return
        space = space_of(address.type)
        name = f"{kind}.{space}"
        arguments = address, nbytes, constant("i64", alignment), constant("i64", promised), self.position
        if space in (PRIVATE, GENERIC) or (space == CONSTANT and VERBS[kind] == "reads"):
            if f"@guard.{name}" not in f.llvm.functions:
                _define_guard(f.llvm, name, arguments)
            f.call("void", f"@guard.{name}", arguments)
        else:
            _check(f, name, *arguments)

    def scalar_access(self, f: Builder, inst: ll.Instruction) -> None:
        type_ = inst.accessed_type
        if inst.op == "load" and not inst.access.ordering:
            kind = "edit" if inst.name in self.edited else "copy" if lanes(type_) else "read"
        elif inst.op == "store" and not inst.access.ordering:
            kind = "write"
        else:  # an exchange is often the first write, and its result unused
            kind = _ATOMIC_KINDS.get(inst.detail or inst.op, "atomic_update")
        nbytes = constant("i64", (lanes(type_) or 1) * -(-width(type_) // 8))
        self.access(f, kind, inst.address, nbytes, inst.access.alignment or 1)

    def call(self, f: Builder, inst: ll.Instruction) -> Value | None:
        if inst.callee == "@anyspv.position":
            (self.position,) = inst.operands
            self.promised = _promised_alignment(self.positions[self.position.integer or 0])
            return NOTHING
        if inst.callee == "@anyspv.variable":
            address, offset = inst.operands
            owner, size = self.variables[offset.integer or 0]
            known = [address, constant("i64", size), constant("i64", owner.word)]
            return f.external(address.type, "@anyspv.check.variable", known, PURE)
        if inst.callee in ("@anyspv.barrier", "@anyspv.unreachable"):
            _check(f, inst.callee.removeprefix("@anyspv."), self.position)
        elif inst.intrinsic in ("memcpy", "memset") and not self.trusted:
            self.promised = 1
            for at in (1, 0) if inst.intrinsic == "memcpy" else (0,):
                self.access(f, "copy" if at else "write", inst.operands[at], inst.operands[2], inst.alignment_of(at))
        return prepend_argument(f, inst, self.position) if inst.callee.startswith(_BORROWS_POSITION) else None

    def __call__(self, f: Builder, inst: ll.Instruction) -> Value | None:
        if inst.op in ll.MEMORY and not self.trusted:
            self.scalar_access(f, inst)
        elif inst.op in ll.DIVISIONS and not self.borrows and not inst.operands[1].integer:
            zeros = f.reinterpret(f.compare("eq", inst.operands[1], 0), f"i{lanes(inst.type) or 1}")
            _check(f, "division", f.compare("ne", zeros, 0), self.position)
        return self.call(f, inst) if inst.op == "call" else None


def add_probes(module: Module, code: KernelCode) -> None:
    """`code` was translated with positions."""
    variables = program_variables(module)
    for function in code.module.definitions():
        probes = _Probes(function, code.positions, variables)
        rewrite_function(Builder(code.module, "check."), function, probes)
        if probes.borrows:
            prepend_parameter(function, _POSITION)
    f = Builder(code.module, "begin.")
    group = builtins.linear(f, builtins.dimensions(f, "group_id"), builtins.dimensions(f, "group_count"))
    _check(f, "begin", group, builtins.local_index(f), builtins.local_count(f))
    code.module.functions[KERNEL_SYMBOL].blocks[0].code[:0] = f.code
