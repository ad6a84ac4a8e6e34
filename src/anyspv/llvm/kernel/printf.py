"""printf and traps, as plain code that writes to the print buffer. `anyspv.llvm.printing` has the layout."""

from collections.abc import Sequence

from anyspv.errors import UnsupportedError
from anyspv.llvm import printing
from anyspv.llvm.data import Address, read_variable
from anyspv.llvm.defining import define_inlined
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import is_float, is_pointer, pointer
from anyspv.llvm.kernel.builtins import dimensions
from anyspv.llvm.kernel.unit import TranslationUnit, unit_of
from anyspv.llvm.lowering.body import Body, is_aggregate
from anyspv.llvm.primitives import GLOBAL, PURE
from anyspv.spirv.instruction import Id

_STRING_WORD = "@helper.string_word"


def _tagged(unit: TranslationUnit, text: str) -> Value:
    return constant("i64", printing.STRING_TAG + unit.strings.setdefault(text, len(unit.strings)))


def _word(f: Body, value: Value) -> Value:
    if is_pointer(value.type):
        unit_of(f).looks_up_strings = True
        return f.call("i64", _STRING_WORD, [f.reinterpret(value, "i64")])
    if is_float(value.type):
        return f.reinterpret(f.resize(value, "double"), "i64")
    return f.resize(value, "i64", signed=value.type != "i1")


def _words(f: Body, argument: Id) -> list[Value]:
    own = f.module.type_of(argument)
    if is_aggregate(own):
        raise UnsupportedError(f"printf cannot take a {own}", remedy="pass its members one by one")
    address = f.unit.constants.address(argument) if own.kind == "pointer" else None
    if address and (text := f.unit.constants.string(address)) is not None:
        return [_tagged(unit_of(f), text)]
    return [_word(f, part) for part in f.split(f[argument])]


def _store_words(f: Body, address: Value, *words: Value) -> None:
    for index, word in enumerate(words):
        f.store(word, f.offset(address, 8 * index), 8)


def _raise_flag(f: Body, buffer: Value, flag: int) -> Value:
    """Returns the flags as they were."""
    return f.update("or", f.offset(buffer, 4), constant("i32", flag), "monotonic")


def _write_record(f: Body, *words: Value) -> None:
    size = 8 * (1 + len(words))
    buffer = f.external(pointer(GLOBAL), "@anyspv.print_buffer", [], PURE)
    # Looking first keeps the cursor from wrapping round, however much more is printed.
    with f.when(f.compare("ult", f.load("i32", buffer, 4, ordering="monotonic"), printing.CAPACITY)):
        start = f.update("add", buffer, constant("i32", size), "monotonic")
        with f.when(f.compare("ult", start, printing.CAPACITY)):
            record = f.offset(f.offset(buffer, f.resize(start, "i64")), printing.HEADER_BYTES)
            _store_words(f, record, constant("i64", size), *words)
            f.ret(constant("i32", 0))
    _raise_flag(f, buffer, printing.OVERFLOWED)
    f.ret(constant("i32", -1))


def printf(f: Body, result: str, arguments: Sequence[Id]) -> Value:
    words = [word for argument in arguments for word in _words(f, argument)]
    if 8 * (1 + len(words)) > printing.MAX_RECORD_BYTES:
        raise UnsupportedError(f"printf is given {len(words)} numbers at once", remedy="split the call")
    _tagged(unit_of(f), "")  # adapters tell that a kernel prints by its having formats
    status = unit_of(f).call_helper(f, f"print.{len(words)}", "i32", words, _write_record)
    return status if result == "void" else f.resize(status, result, signed=True)


def _write_trap(f: Body) -> None:
    buffer = f.external(pointer(GLOBAL), "@anyspv.print_buffer", [], PURE)
    earlier = f.binary("and", _raise_flag(f, buffer, printing.TRAPPED), printing.TRAPPED)
    with f.when(f.compare("eq", earlier, 0)):
        _store_words(f, f.offset(buffer, printing.TRAP_START), *dimensions(f, "global_id"))
    f.ret()


def report_trap(f: Body) -> Value:
    _tagged(unit_of(f), "")
    return unit_of(f).call_helper(f, "trap", "void", [], _write_trap)


def define_string_lookup(unit: TranslationUnit) -> None:
    """For strings chosen at run time: compare the address with that of each literal which the kernel reaches."""
    f = Body(unit)
    address = word = f.register("i64")
    for variable, inst in list(unit.variables.items()):
        held = read_variable(unit.module, inst).type
        text = unit.constants.string(Address(variable, 0)) if held.kind == "array" and held.element.size == 1 else None
        if text is not None:
            word = f.select(f.compare("eq", address, f.reinterpret(f[variable], "i64")), _tagged(unit, text), word)
    f.ret(word)
    define_inlined(f, _STRING_WORD, "i64", [address])
