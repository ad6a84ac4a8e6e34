"""Put a call before everything in the translator's text that can fault.

These are the primitives that result. All but `variable` may not return, so LLVM keeps each before what it guards.

    check.KIND.SPACE(address, bytes, alignment, promised alignment, position)      KIND in VERBS
    check.division(divisor is zero, position)
    check.barrier(position)
    check.unreachable(position)
    check.begin(linear group id, linear local id, work-group size)
    check.variable(address, size, owner)        gives the address, of a variable in the program's data block
"""

import re
from collections.abc import Iterator, Sequence

from anyspv.codegen.checks.protocol import program_variables
from anyspv.llvm import text as ll
from anyspv.llvm.kernel import KernelCode
from anyspv.llvm.neutral import builtins
from anyspv.llvm.neutral.positions import Position
from anyspv.llvm.primitives import CONSTANT, GENERIC, GLOBAL, INLINED, KERNEL_SYMBOL, PRIVATE, PURE
from anyspv.spirv.grammar import MemoryAccess, Op
from anyspv.spirv.module import Module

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
_TYPE = r"(?P<type><\d+ x [^>]+>|ptr addrspace\(\d\)|\w+)"
_POINTER = r"(?P<pointer>ptr(?: addrspace\(\d\))?) (?P<address>[%@\w.]+)"
_ALIGNMENT = r"(?:.*, align (?P<alignment>\d+))?"
_RESULT = r" *(?:(?P<result>%[\w.]+) = )?"
_ACCESSES = {
    "atomic_read": rf"load atomic {_TYPE}, {_POINTER}",
    "read": rf"load (?:volatile )?{_TYPE}, {_POINTER}",
    "atomic_write": rf"store atomic {_TYPE} .*, {_POINTER}",
    "write": rf"store (?:volatile )?{_TYPE} .*, {_POINTER}",
    "exchange": rf"atomicrmw xchg {_POINTER}, {_TYPE}",
    "atomic_update": rf"(?:atomicrmw \w+|cmpxchg) {_POINTER}, {_TYPE}",
}
_ACCESS_PATTERNS = {kind: re.compile(_RESULT + pattern + _ALIGNMENT) for kind, pattern in _ACCESSES.items()}
_OPERATION = re.compile(_RESULT + r"(?P<op>\w+)")
_BULK_END = re.compile(r"(ptr(?: addrspace\(\d\))?) align (\d+) ([%@\w.]+)")
_BULK_SIZE = re.compile(r"i64 ([-%\w.]+), i1 \w+\)$")
_DIVISION = re.compile(rf"{_RESULT}[su](?:div|rem) {_TYPE} (?:<[^>]*>|splat \(.*?\)|\S+), (?P<divisor>.*)")
_ALLOCA = re.compile(rf"^{_RESULT}alloca (?:\[(?P<count>\d+) x i8\]|{_TYPE}), align (?P<alignment>\d+)", re.MULTILINE)
_CALLEE = re.compile(r"[^@\"]*(@[\w.]+)\((?:i32 (\d+))?")
_FUNCTION = re.compile(r"^(define [^@\n]*(@[\w.]+)\([^\n]*(?:\n[\w.]+:)?)\n(.*?)\n}$", re.MULTILINE | re.DOTALL)
_VECTOR_LOAD = re.compile(r" *(%[\w.]+) = load (?:volatile )?<[^>]+>, ptr(?: addrspace\(\d\))? ([%@\w.]+)")
_LANE_MOVE = re.compile(r" *(%[\w.]+) = (?:insertelement|extractelement|shufflevector|freeze) (.*)")
_REGISTER = re.compile(r"%[\w.]+")
_DATA_ADDRESS = re.compile(
    r"^ *(%[\w.]+) = (call ptr addrspace\(1\) @anyspv\.program_data\(\))$"
    r"(?:\n *(%[\w.]+) = getelementptr i8, ptr addrspace\(1\) \1, i64 (\d+)$)?",
    re.MULTILINE,
)
_TRUSTED = ("@helper.print", "@helper.workgroup", "@helper.combine", "@helper.broadcast")  # their memory is ours
_BORROWS_POSITION = ("@helper.", "@library.")
_POSITION = "%check.position"

# An access that is plainly within a private variable needs no test, and then LLVM can keep that in registers.
# Only the largest estimate tells an `external` local variable, whose accesses must all be seen, from such a one.
_UNLESS_PLAINLY_SAFE = """define internal void @guard.{name}({parameters}) {attributes} {{
entry:
  %least = call i64 @llvm.objectsize.i64.p{space}({pointer} %address, i1 true, i1 true, i1 false)
  %most = call i64 @llvm.objectsize.i64.p{space}({pointer} %address, i1 false, i1 true, i1 false)
  %fits = icmp uge i64 %least, %bytes
  %known = icmp ne i64 %most, -1
  %number = ptrtoint {pointer} %address to i64
  %mask = sub i64 %promised, 1
  %rest = and i64 %number, %mask
  %aligned = icmp eq i64 %rest, 0
  %inside = and i1 %fits, %known
  %safe = and i1 %inside, %aligned
  br i1 %safe, label %done, label %test
test:
  call void @anyspv.check.{name}({parameters})
  br label %done
done:
  ret void
}}"""


def _size_of(type_: str) -> int:
    return (ll.lanes(type_) or 1) * (8 if ll.is_pointer(ll.scalar(type_)) else -(-ll.width(ll.scalar(type_)) // 8))


def _promised_alignment(position: Position) -> int:
    """The translator passes on only what a scalar needs; a GPU would hold a vector to all of it."""
    inst = position.instruction
    operands = inst.operands[{Op.Load: 1, Op.Store: 2}.get(inst.op, len(inst.operands)) :]
    return int(operands[1]) if operands and operands[0] & MemoryAccess.Aligned else 1


def _edited_vectors(body: str) -> set[str]:
    """The loads whose lanes are only moved about and stored back, which is how compilers write `v.xy = ...`."""
    loads: dict[str, set[tuple[str, str]]] = {}  # for each register, the loads that it has lanes of, with their address
    edited = set()
    for line in body.split("\n"):
        if found := _VECTOR_LOAD.match(line):
            loads[found[1]] = {(found[1], found[2])}
        elif found := _LANE_MOVE.match(line):
            loads[found[1]] = {load for name in _REGISTER.findall(found[2]) for load in loads.get(name, ())}
        elif (found := _ACCESS_PATTERNS["write"].match(line)) and (stored := _REGISTER.search(line)):
            edited |= {result for result, address in loads.get(stored[0], ()) if address == found["address"]}
    return edited


class _Guards:
    """Writes one function after another, and collects what they need declared."""

    def __init__(self, positions: Sequence[Position]) -> None:
        self.positions = positions
        self.needed: dict[str, str] = {}
        self.temporaries = 0
        self.position, self.promised = "-1", 1
        self.allocas: dict[str, tuple[int, int]] = {}
        self.edited: set[str] = set()

    def call(self, name: str, *arguments: str) -> str:
        types = ", ".join(argument.rpartition(" ")[0] for argument in arguments)
        self.needed[name] = f"declare void @anyspv.check.{name}({types}) {_OPAQUE}"
        return f"  call void @anyspv.check.{name}({', '.join(arguments)})"

    def access(self, kind: str, pointer: str, address: str, nbytes: str, alignment: int) -> Iterator[str]:
        promised, self.promised = max(alignment, self.promised), 1
        room, own_alignment = self.allocas.get(address, (-1, 0))
        if nbytes.isdigit() and int(nbytes) <= room and promised <= own_alignment:
            return
        space = ll.space_of(pointer)
        name, numbers = f"{kind}.{space}", (f"i64 {number}" for number in (nbytes, alignment, promised))
        call = self.call(name, f"{pointer} {address}", *numbers, f"i32 {self.position}")
        if space in (PRIVATE, GENERIC) or (space == CONSTANT and VERBS[kind] == "reads"):
            parameters = f"{pointer} %address, i64 %bytes, i64 %alignment, i64 %promised, i32 %position"
            details = {"name": name, "parameters": parameters, "attributes": INLINED, "pointer": pointer}
            self.needed[f"guard.{name}"] = _UNLESS_PLAINLY_SAFE.format(space=space, **details)
            call = call.replace("@anyspv.check.", "@guard.")
        yield call

    def scalar_access(self, line: str) -> Iterator[str]:
        kind, found = next((kind, found) for kind, each in _ACCESS_PATTERNS.items() if (found := each.match(line)))
        if kind == "exchange":  # often the first write, and its result unused
            kind = "atomic_write"
        elif kind == "read" and ll.lanes(found["type"]):
            kind = "edit" if found["result"] in self.edited else "copy"
        nbytes = str(_size_of(found["type"]))
        return self.access(kind, found["pointer"], found["address"], nbytes, int(found["alignment"] or 1))

    def bulk_access(self, line: str) -> Iterator[str]:
        (nbytes,), self.promised = _BULK_SIZE.findall(line), 1
        ends = zip(("write", "copy"), _BULK_END.findall(line), strict=False)
        for kind, (pointer, alignment, address) in reversed(list(ends)):
            yield from self.access(kind, pointer, address, nbytes, int(alignment))

    def division(self, line: str) -> Iterator[str]:
        found = _DIVISION.match(line)
        assert found, line
        if not re.fullmatch(r"-?[1-9]\d*", found["divisor"]):
            self.temporaries += 1
            zero, count = f"%check.zero{self.temporaries}", ll.lanes(found["type"]) or 1
            yield f"  {zero}.lanes = icmp eq {found['type']} {found['divisor']}, zeroinitializer"
            yield f"  {zero}.bits = bitcast {ll.like(found['type'], 'i1')} {zero}.lanes to i{count}"
            yield f"  {zero} = icmp ne i{count} {zero}.bits, 0"
            yield self.call("division", f"i1 {zero}", f"i32 {self.position}")

    def guarded_call(self, line: str, trusted: bool) -> Iterator[str]:
        found = _CALLEE.match(line)
        callee = found[1] if found else ""  # inline assembly has none
        if found and callee == "@anyspv.position":
            self.position = found[2]
            self.promised = _promised_alignment(self.positions[int(self.position)])
            return
        if callee in ("@anyspv.barrier", "@anyspv.unreachable"):
            yield self.call(callee.removeprefix("@anyspv."), f"i32 {self.position}")
        elif callee.startswith("@llvm.mem") and not trusted:
            yield from self.bulk_access(line)
        yield _with_first(line, callee, f"i32 {self.position}") if callee.startswith(_BORROWS_POSITION) else line

    def function(self, found: re.Match[str]) -> str:
        header, symbol, body = found.groups()
        borrows, trusted = symbol.startswith(_BORROWS_POSITION), symbol.startswith(_TRUSTED)
        self.position, self.promised = _POSITION if borrows else "-1", 1
        self.edited = _edited_vectors(body)
        self.allocas = {
            each["result"]: (int(each["count"] or _size_of(each["type"])), int(each["alignment"]))
            for each in _ALLOCA.finditer(body)
        }
        lines = [_with_first(header, symbol, f"i32 {_POSITION}") if borrows else header]
        if symbol == f"@{KERNEL_SYMBOL}":
            lines.append("  call void @guard.begin()")
        for line in body.split("\n"):
            op = operation["op"] if (operation := _OPERATION.match(line)) and not line.endswith(":") else ""
            if op == "call":
                lines += self.guarded_call(line, trusted)
                continue
            if op in ("load", "store", "atomicrmw", "cmpxchg") and not trusted:
                lines += self.scalar_access(line)
            elif op in ("udiv", "sdiv", "urem", "srem") and not borrows:
                lines += self.division(line)
            lines.append(line)
        return "\n".join([*lines, "}"])


def _with_first(line: str, symbol: str, operand: str) -> str:
    start, rest = line.split(f"{symbol}(", 1)
    return f"{start}{symbol}({operand}{'' if rest.startswith(')') else ', '}{rest}"


def _begin(text: str) -> str:
    declarations: dict[str, str] = {}
    f = ll.Builder(declarations)
    group = builtins.linear(f, builtins.dimensions(f, "group_id"), builtins.dimensions(f, "group_count"))
    f.external("void", "@anyspv.check.begin", [group, builtins.local_index(f), builtins.local_count(f)], _OPAQUE)
    f.do("ret void")
    missing = [line for line in declarations.values() if f"\n{line}\n" not in text]
    return "\n".join([*missing, f.definition(f"internal void @guard.begin() {INLINED}")])


def _tell_variables_apart(module: Module, text: str) -> str:
    """The translator gives a variable's address as the data block's, followed at once by any offset."""
    variables, pointer = program_variables(module), ll.pointer(GLOBAL)

    def wrap(found: re.Match[str]) -> str:
        block, call, moved, offset = found.groups()
        if not moved or int(offset) not in variables:
            moved, offset, rest = block, "0", found[0][found.end(2) - found.start() :]
        else:
            rest = ""
        owner, size = variables[int(offset)]
        return (
            f"  {moved}.block = {call}\n  {moved}.start = getelementptr i8, {pointer} {moved}.block, i64 {offset}\n"
            f"  {moved} = call {pointer} @anyspv.check.variable({pointer} {moved}.start, i64 {size}, i64 {owner.word})"
        ) + rest

    return f"{_DATA_ADDRESS.sub(wrap, text)}\ndeclare {pointer} @anyspv.check.variable({pointer}, i64, i64) {PURE}"


def add_guards(module: Module, code: KernelCode) -> str:
    """`code` was translated with positions."""
    guards = _Guards(code.positions)
    text = _FUNCTION.sub(guards.function, _tell_variables_apart(module, code.text))
    return "\n".join([text, *guards.needed.values(), _begin(text)])
