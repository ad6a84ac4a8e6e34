"""Program-scope variables, each after those that its initialiser points to."""

import hashlib

from anyspv.errors import Error
from anyspv.graph import reverse_postorder
from anyspv.llvm.ir.model import Variable
from anyspv.llvm.to_spirv.legalise.expressions import BUILT_IN
from anyspv.llvm.to_spirv.legalise.symbols import is_exported, name_of, symbols_in
from anyspv.llvm.to_spirv.writer.annotations import decorate_as_listed, link
from anyspv.llvm.to_spirv.writer.unit import UNDEFINED, Unit, storage_of
from anyspv.spirv.grammar import Decoration, LinkageType, Op, StorageClass
from anyspv.spirv.instruction import Id

_UNSHARED = (StorageClass.Function, StorageClass.Generic)


def _declare(unit: Unit, variable: Variable, *initializer: Id) -> Id:
    """One in an address space that has no such variables is global. Its users learn that from its type."""
    storage = storage_of(variable.address.type)
    storage = StorageClass.CrossWorkgroup if storage in _UNSHARED else storage
    pointer = unit.edit.pointer_type(storage, unit.type(variable.type))
    unit.addresses[variable.symbol] = address = unit.edit.declare(Op.Variable, pointer, storage, *initializer)
    return address


def _link_name(variable: Variable) -> str:
    """For one that is not exported, a name that no other module has."""
    digest = hashlib.sha256(str(variable.initializer).encode(errors="surrogateescape")).hexdigest()[:16]
    return name_of(variable.symbol) + f".{digest}" * (not is_exported(variable))


def _define(unit: Unit, variable: Variable) -> None:
    given, is_awaited = variable.initializer, variable.symbol in unit.addresses
    initializer = [unit.exact_constant(given)] if given and given.name not in UNDEFINED else []
    address = _declare(unit, variable, *initializer)
    unit.name(address, name_of(variable.symbol))
    unit.edit.decorate(address, Decoration.Alignment, variable.alignment)
    if variable.constant:
        unit.edit.decorate(address, Decoration.Constant)
    if is_awaited and not is_exported(variable):
        unit.edit.decorate(address, Decoration.LinkageAttributes, _link_name(variable), LinkageType.Export)
    else:
        link(unit, address, variable, is_import=given is None)
    decorate_as_listed(unit, address, unit.metadata.attached(variable.rest, "!spirv.Decorations"))


def define_variables(unit: Unit) -> None:
    """A SPIR-V constant cannot refer ahead. Within a cycle, the module imports a variable that it exports later."""
    variables = {symbol: each for symbol, each in unit.llvm.variables.items() if not symbol.startswith(BUILT_IN)}
    targets = {
        symbol: [target for target in symbols_in(filter(None, [variable.initializer])) if target in variables]
        for symbol, variable in variables.items()
    }
    for symbol in reversed(reverse_postorder(list(variables)[::-1], targets.__getitem__)):
        try:
            for ahead in (variables[target] for target in targets[symbol] if target not in unit.addresses):
                linkage = _link_name(ahead), LinkageType.Import
                unit.edit.decorate(_declare(unit, ahead), Decoration.LinkageAttributes, *linkage)
            _define(unit, variables[symbol])
        except Error as error:
            error.place = f"in the variable {symbol}"
            raise
