"""Put a call before everything in a translated kernel that can fault.

These are the primitives that result. All but `variable` may not return, so LLVM keeps each before what it guards.

    check.KIND.SPACE.TYPE(address, bytes, alignment, promised alignment, Manner, position, stored lanes...)
    check.branch.TYPE(condition, position)
    check.division(divisor is zero, position)
    check.image(coordinate, extent, axis, position)
    check.barrier(position)
    check.unreachable(position)
    check.begin(linear group id, linear local id, work-group size)
    check.variable(address, size, owner)        gives the address, of a variable in the program's data block
    check.unwritten(id)                         gives the byte that fills a private variable at first
"""

from collections.abc import Mapping, Sequence
from enum import IntFlag, auto

from anyspv.codegen.checked.paths import Paths
from anyspv.codegen.checked.protocol import Owner, program_variables
from anyspv.codegen.ir.reader.layout import size_of
from anyspv.environments.translated import IMAGE_FAULT_SYMBOL
from anyspv.llvm.defining import define_inlined
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.constants import FALSE, TRUE, constant
from anyspv.llvm.ir.edit import prepend_argument, prepend_parameter, rewrite_function
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import as_integers, lanes, space_of, suffix, width
from anyspv.llvm.kernel import KernelCode, builtins
from anyspv.llvm.primitives import CONSTANT, GENERIC, KERNEL_SYMBOL, PRIVATE, PURE, variable_id
from anyspv.spirv.grammar import MemoryAccess, Op
from anyspv.spirv.module import Module
from anyspv.spirv.positions import Position

VERBS = {
    "read": "reads",
    "write": "writes",
    "atomic_read": "reads",
    "atomic_write": "writes",
    "atomic_update": "updates",
}


class Manner(IntFlag):
    ACQUIRES = auto()
    RELEASES = auto()
    COPIES = auto()  # what it stores has come straight from a load, and may be a small struct with padding


MANNERS = {"acquire": Manner.ACQUIRES, "release": Manner.RELEASES}
MANNERS |= dict.fromkeys(("acq_rel", "seq_cst"), Manner.ACQUIRES | Manner.RELEASES)

_OPAQUE = "nomerge nounwind memory(inaccessiblemem: readwrite)"
_LOOKING = "nomerge nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)"
# Their memory is ours.
_TRUSTED = ("@helper.print", "@helper.trap", "@helper.workgroup", "@helper.combine", "@helper.broadcast")
_BORROWS_POSITION = ("@helper.", "@library.")
_POSITION = Value("i64", "%check.position")  # a helper's caller's, or the first of a function's own
_ATOMIC_KINDS = {"load": "atomic_read", "store": "atomic_write", "xchg": "atomic_write"}
_PLAIN = Manner(0)


def _check(f: Builder, name: str, *arguments: Value) -> None:
    f.external(
        "void", f"@anyspv.check.{name}", arguments, _LOOKING if name.startswith(("write", "atomic")) else _OPAQUE
    )


def _define_guard(module: ll.Module, name: str, arguments: Sequence[Value]) -> None:
    """An access that is plainly within a private variable needs no test, and then LLVM can keep that in registers.

    Only the largest estimate tells an `external` local variable, whose accesses must all be seen, from such a one.
    """
    f = Builder(module)
    address, nbytes, _, promised, *_ = parameters = [f.register(argument.type) for argument in arguments]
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


class _Probes:
    """Of one function."""

    def __init__(self, function: ll.Function, paths: Paths, variables: Mapping[int, tuple[Owner, int]]) -> None:
        self.symbol, self.paths, self.variables = function.symbol, paths, variables
        self.borrows = function.symbol.startswith(_BORROWS_POSITION)
        self.trusted = function.symbol.startswith(_TRUSTED)
        self.first = constant("i64", 0) if function.symbol == KERNEL_SYMBOL else _POSITION
        self.marked, self.latest, self.promised = -1, paths.add(self.symbol, -1), 1
        self.allocas = {inst.name: inst for inst in function.blocks[0].code if inst.op == "alloca"}
        loads = (inst for inst in function.instructions() if inst.op == "load")
        self.copies = {inst.name for inst in loads if inst.address.name not in self.allocas}

    def position(self, f: Builder) -> Value:
        return f.binary("add", self.first, self.latest)

    def access(
        self,
        f: Builder,
        kind: str,
        address: Value,
        nbytes: Value,
        alignment: int,
        manner: Manner = _PLAIN,
        stored: Value = NOTHING,
    ) -> None:
        promised, self.promised = max(alignment, self.promised), 1
        own = self.allocas.get(address.name)
        if own and nbytes.integer in range(size_of(own.inner) + 1) and promised <= own.access.alignment:
            return
        space = space_of(address.type)
        has_lanes = stored != NOTHING and space != PRIVATE and width(stored.type) % 8 == 0
        parts = f.split(f.reinterpret(stored, as_integers(stored.type))) if has_lanes else []
        name = f"{kind}.{space}.{suffix(as_integers(stored.type)) if has_lanes else 'none'}"
        numbers = (constant("i64", int(number)) for number in (alignment, promised, manner))
        arguments = address, nbytes, *numbers, self.position(f), *parts
        if space in (PRIVATE, GENERIC) or (space == CONSTANT and VERBS[kind] == "reads"):
            if f"@guard.{name}" not in f.llvm.functions:
                _define_guard(f.llvm, name, arguments)
            f.call("void", f"@guard.{name}", arguments)
        else:
            _check(f, name, *arguments)

    def scalar_access(self, f: Builder, inst: ll.Instruction) -> None:
        type_, ordering = inst.accessed_type, inst.access.ordering
        stored = NOTHING if inst.op == "load" else inst.operands[0 if inst.op == "store" else -1]
        # Before OpenCL 2.0 a volatile read was the only way to look at what atomics change.
        if ordering or (inst.op == "load" and "volatile" in inst.flags):
            kind = _ATOMIC_KINDS.get(inst.detail or inst.op, "atomic_update")  # an exchange is often the first write
        else:
            kind = "read" if inst.op == "load" else "write"
        manner = MANNERS.get(ordering, _PLAIN) | MANNERS.get(inst.access.failure, _PLAIN)
        manner |= Manner.COPIES if stored.name in self.copies else _PLAIN
        nbytes = constant("i64", (lanes(type_) or 1) * -(-width(type_) // 8))
        self.access(f, kind, inst.address, nbytes, inst.access.alignment or 1, manner, stored)

    def call(self, f: Builder, inst: ll.Instruction) -> Value | None:
        if inst.callee == "@anyspv.position":
            self.marked = inst.operands[0].integer or 0
            self.promised = _promised_alignment(self.paths.positions[self.marked])
            self.latest = self.latest if self.borrows else self.paths.add(self.symbol, self.marked)
            return NOTHING
        if inst.callee == "@anyspv.variable":
            address, offset = inst.operands
            owner, size = self.variables[offset.integer or 0]
            known = [address, constant("i64", size), constant("i64", owner.word)]
            return f.external(address.type, "@anyspv.check.variable", known, PURE)
        if inst.callee == f"@{IMAGE_FAULT_SYMBOL}":
            _check(f, "image", *(f.resize(each, "i64", signed=True) for each in inst.operands), self.position(f))
            return NOTHING
        if inst.callee.startswith("@function."):
            first = self.paths.add(self.symbol, self.marked, inst.callee)
            return prepend_argument(f, inst, f.binary("add", self.first, first))
        if inst.callee in ("@anyspv.barrier", "@anyspv.unreachable"):
            _check(f, inst.callee.removeprefix("@anyspv."), self.position(f))
        elif inst.intrinsic in ("memcpy", "memset") and not self.trusted:
            self.promised = 1
            for at in (1, 0) if inst.intrinsic == "memcpy" else (0,):
                self.access(f, "read" if at else "write", inst.operands[at], inst.operands[2], inst.alignment_of(at))
        return prepend_argument(f, inst, self.position(f)) if inst.callee.startswith(_BORROWS_POSITION) else None

    def __call__(self, f: Builder, inst: ll.Instruction) -> Value | None:
        if inst.op in ll.MEMORY and not self.trusted:
            self.scalar_access(f, inst)
        elif inst.op in ll.DIVISIONS and not self.borrows and not inst.operands[1].integer:
            zeros = f.reinterpret(f.compare("eq", inst.operands[1], 0), f"i{lanes(inst.type) or 1}")
            _check(f, "division", f.compare("ne", zeros, 0), self.position(f))
        elif inst.op in ("br", "switch") and inst.operands and not self.borrows:
            _check(f, f"branch.{inst.operands[0].type}", inst.operands[0], self.position(f))
        return self.call(f, inst) if inst.op == "call" else None


def _fill_variables(module: ll.Module, function: ll.Function) -> None:
    """With a byte that LLVM knows nothing of, and so must carry wherever it goes."""
    f, entry = Builder(module, "fill."), function.blocks[0].code
    allocas = [inst for inst in entry if inst.op == "alloca"]
    for inst in allocas:
        if variable := variable_id(inst.name):
            byte = f.external("i8", "@anyspv.check.unwritten", [constant("i64", variable)], PURE)
            f.fill(inst.result, byte, size_of(inst.inner), inst.access.alignment or 1)
    entry[:] = [*allocas, *f.code, *(inst for inst in entry if inst.op != "alloca")]


def add_probes(module: Module, code: KernelCode) -> Paths:
    """`code` was translated with positions, and has each function after those that it calls."""
    variables, paths = program_variables(module), Paths(code.positions)
    for function in code.module.definitions():
        rewrite_function(Builder(code.module, "check."), function, _Probes(function, paths, variables))
        _fill_variables(code.module, function)
        if function.symbol != KERNEL_SYMBOL:
            prepend_parameter(function, _POSITION)
    f = Builder(code.module, "begin.")
    group = builtins.linear(f, builtins.dimensions(f, "group_id"), builtins.dimensions(f, "group_count"))
    _check(f, "begin", group, builtins.local_index(f), builtins.local_count(f))
    code.module.functions[KERNEL_SYMBOL].blocks[0].code[:0] = f.code
    return paths
