"""Decorations and execution modes, from linkage, attributes and metadata."""

from collections.abc import Iterator, Sequence
from typing import Any

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.constants import bits_of
from anyspv.llvm.ir.metadata import text_of
from anyspv.llvm.ir.model import Function, Value, Variable, argument_of
from anyspv.llvm.ir.types import is_float, lanes, width
from anyspv.llvm.to_spirv.legalise.symbols import is_exported, linked_name
from anyspv.llvm.to_spirv.writer.unit import Unit
from anyspv.spirv.grammar import (
    Decoration,
    Enumerant,
    ExecutionMode,
    FunctionParameterAttribute,
    LinkageType,
    Op,
    SourceLanguage,
)
from anyspv.spirv.instruction import NO_ID, Id

_MERGEABLE = frozenset({"linkonce", "linkonce_odr", "weak", "weak_odr"})
_ATTRIBUTES = {
    "zeroext": FunctionParameterAttribute.Zext,
    "signext": FunctionParameterAttribute.Sext,
    "byval": FunctionParameterAttribute.ByVal,
    "sret": FunctionParameterAttribute.Sret,
    "noalias": FunctionParameterAttribute.NoAlias,
    "captures(none)": FunctionParameterAttribute.NoCapture,
    "readonly": FunctionParameterAttribute.NoWrite,
    "readnone": FunctionParameterAttribute.NoWrite,
}
_SIZES = {
    "!reqd_work_group_size": (ExecutionMode.LocalSize, 3),
    "!work_group_size_hint": (ExecutionMode.LocalSizeHint, 3),
    "!max_work_group_size": (ExecutionMode.MaxWorkgroupSizeINTEL, 3),
    "!intel_reqd_sub_group_size": (ExecutionMode.SubgroupSize, 1),
}
_FIXED_SIZES = (ExecutionMode.LocalSize, ExecutionMode.LocalSizeId)
_CACHE_HINTS = (Decoration.CacheControlLoadINTEL, Decoration.CacheControlStoreINTEL)
# How a host or an FPGA is to reach a variable. The first three are the numbers of an earlier extension.
_DEVICE_GLOBAL_HINTS = (6147, 6148, 6149, Decoration.InitModeINTEL, Decoration.ImplementInRegisterMapINTEL)
_STATED_BY_THE_IR = {Decoration.LinkageAttributes, Decoration.Alignment, Decoration.Constant, Decoration.BuiltIn}
_STATED_BY_THE_IR |= {Decoration.FuncParamAttr, Decoration.MaxByteOffset, Decoration.FPFastMathMode}


def link(unit: Unit, target: Id, defined: Function | Variable, is_import: bool) -> None:
    if is_import or is_exported(defined):
        own = LinkageType.Export if _MERGEABLE.isdisjoint(defined.flags) else LinkageType.LinkOnceODR
        kind = LinkageType.Import if is_import else own
        unit.edit.decorate(target, Decoration.LinkageAttributes, linked_name(defined.symbol), kind)


def _by_grammar(unit: Unit, op: Enumerant, target: Id, operands: Sequence[Value]) -> list[Any]:
    given = [text_of(each) if each.name[:2] == '!"' else (bits_of(each) or 0) % (1 << 32) for each in operands]
    if (fitted := unit.operands(op, [target, *given])) is None:
        cause = f"its metadata asks for {op} {' '.join(map(str, given))[:200]}, which is not in SPIR-V's grammar"
        raise UnsupportedError(cause, remedy="compile without that annotation")
    return fitted


def decorate_as_listed(unit: Unit, target: Id, node: str) -> None:
    """`node` is that of !spirv.Decorations."""
    for operands in filter(None, unit.metadata.listed(node)):
        if operands[0].integer in _DEVICE_GLOBAL_HINTS:
            continue
        fitted = _by_grammar(unit, Op.Decorate, target, operands)
        if fitted[1] in _STATED_BY_THE_IR or (fitted[1] in _CACHE_HINTS and tuple(fitted[:2]) in unit.cache_hints):
            continue
        unit.cache_hints.add(tuple(fitted[:2]))
        unit.edit.declare(Op.DecorateId if Id in map(type, fitted[2:]) else Op.Decorate, NO_ID, *fitted)


def decorate_parameter(unit: Unit, target: Id, attributes: Sequence[str], is_pointer: bool) -> None:
    for word in attributes:
        attribute = _ATTRIBUTES.get(word, _ATTRIBUTES.get(word.partition("(")[0]))
        if attribute is not None and is_pointer != word.endswith("ext"):
            unit.edit.decorate(target, Decoration.FuncParamAttr, attribute)
    for name, decoration in (("align", Decoration.Alignment), ("dereferenceable", Decoration.MaxByteOffset)):
        if is_pointer and 0 < (number := int(argument_of(attributes, name) or 0)) < 1 << 29:
            unit.edit.decorate(target, decoration, number)


def may_contract(unit: Unit) -> bool:
    """LLVM fuses only what says so, and SPIR-V all that a kernel does not forbid."""
    operations = (inst for inst in unit.llvm.instructions() if inst.op in ("fmul", "fadd", "fsub"))
    allowed = all("contract" in inst.flags or "fast" in inst.flags for inst in operations)
    return allowed or "!opencl.enable.FP_CONTRACT" in unit.metadata


def _modes(unit: Unit, kernel: Function) -> Iterator[Sequence[Any]]:
    def listed(kind: str) -> Sequence[Value]:
        return unit.metadata.operands(unit.metadata.attached(kernel.attributes, kind))

    for kind, (mode, count) in _SIZES.items():
        if (sizes := [size.integer or 0 for size in listed(kind)]) and sizes[0] >= 0:  # -1 asks for the usual size
            yield mode, *(size % (1 << 32) for size in [*sizes, 1, 1][:count])
    for hint in listed("!vec_type_hint")[:1]:
        code = (width(hint.type) // 8).bit_length() - 1 + 3 * is_float(hint.type)
        yield ExecutionMode.VecTypeHint, lanes(hint.type) << 16 | code
    for operands in unit.metadata.listed("!spirv.ExecutionMode"):
        if operands[1:] and operands[0].name == kernel.symbol:
            yield _by_grammar(unit, Op.ExecutionMode, NO_ID, operands[1:])[1:]


def declare_modes(unit: Unit, kernel: Function, contracts: bool) -> None:
    modes = [*_modes(unit, kernel), *[(ExecutionMode.ContractionOff,)] * (not contracts)]
    if unit.has_work_group_matrix and not any(mode[0] in _FIXED_SIZES for mode in modes):
        cause = "a matrix that a whole work-group shares needs a fixed work-group size"
        raise UnsupportedError(cause, place=f"kernel {kernel.symbol}", remedy="give it !reqd_work_group_size")
    for mode in dict.fromkeys(map(tuple, modes)):
        op = Op.ExecutionModeId if Id in map(type, mode) else Op.ExecutionMode
        unit.edit.declare(op, NO_ID, unit.functions[kernel.symbol], *mode)


def declare_source(unit: Unit) -> None:
    """Drivers choose their library of built-in functions by it."""
    lists = (unit.metadata.listed(name) for name in ("!spirv.Source", "!opencl.ocl.version"))
    stated, versions = ([[each.integer or 0 for each in node[:2]] for node in nodes if node[1:]] for nodes in lists)
    found = stated or [[SourceLanguage.OpenCL_C, 100_000 * major + 1000 * minor] for major, minor in versions]
    if operands := found and unit.operands(Op.Source, list(map(int, max(found)))):
        unit.edit.declare(Op.Source, NO_ID, *operands)
