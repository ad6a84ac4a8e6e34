"""What a launch tells checked code, and what that code reports. Every word has 64 bits."""

from enum import IntEnum, auto
from typing import NamedTuple

from anyspv.codegen.entry import argument_fields
from anyspv.llvm.data import Constants, read_variable
from anyspv.spirv.grammar import Decoration, FunctionParameterAttribute, StorageClass
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Parameter, Signature
from anyspv.spirv.types import align_up

WORD = 8
ITEM_BITS = 12  # of a linear local id
RIVAL_VERBS = ("writes", "reads", "updates")  # what the other work-item of a race does


class Home(IntEnum):
    """The kinds of object that a pointer can belong to."""

    NOWHERE = 0
    ARGUMENT = auto()  # known by its offset in the argument block
    ARRAY = auto()  # a device array that is no argument
    PRIVATE = auto()  # these variables are known by their id, or 0 if the module has none for them
    LOCAL = auto()
    CONSTANT = auto()
    GLOBAL = auto()


class Owner(NamedTuple):
    home: Home
    key: int = 0
    read_only: bool = False

    @property
    def word(self) -> int:
        return self.key << 4 | self.home << 1 | self.read_only

    @classmethod
    def from_word(cls, word: int) -> "Owner":
        return cls(Home(word >> 1 & 7), word >> 4, bool(word & 1))


class Entry(NamedTuple):
    """One object in the table that is searched for a pointer which came out of memory or an integer."""

    owner: int
    base: int
    size: int


class Fault(IntEnum):
    ACCESS = auto()  # null, out of bounds, read-only or misaligned: the record tells which
    UNWRITTEN = auto()
    RACE = auto()
    BARRIER = auto()
    DIVISION = auto()
    UNREACHABLE = auto()
    HALTED = auto()  # told to stop, by another fault or by the time limit


class Site(NamedTuple):
    """One test in the code."""

    fault: Fault
    position: int = -1  # among the translator's positions
    verb: str = ""  # what the access does: "reads", "writes" or "updates"
    alignment: int = 1  # that the module promises


class Record(NamedTuple):
    site: int
    group: int  # linear
    item: int  # linear, within the group
    owner: int
    base: int
    size: int
    address: int
    nbytes: int
    detail: int  # how many reached a barrier; or the other work-item of a race, below the number of its verb


# The report starts with these words, and Records follow. A fault's rank is twice its group, plus 1 if it is
# UNWRITTEN. Only a fault of a new lowest rank is recorded, so the same one is found however threads interleave.
STOP = 0  # work-groups of this rank and above give up
LOWEST = 1  # rank so far
RECORDED = 2
FIRST_RECORD = 3
RECORDS_A_THREAD = 2  # each takes its groups in order; any more would replace the oldest

EXTRA_WORDS = ("report", "records", "table", "table_end", "local_end", "shadow", "shadow_end")
"""The report's address and how many Records fit; the Entries' address and end; offsets in a thread's scratch."""


def extra_offsets(signature: Signature) -> dict[str | int, int]:
    """Where words follow the argument block: EXTRA_WORDS, then the size of each pointer's object, by its offset."""
    names: list[str | int] = [*EXTRA_WORDS]
    names += [field.offset for field in argument_fields(signature) if field.kind in ("buffer", "local")]
    start = align_up(signature.block_size, WORD)
    return {name: start + WORD * n for n, name in enumerate(names)}


def parameter_at(signature: Signature, offset: int) -> Parameter:
    return next(each for each in signature.parameters if each.offset <= offset < each.offset + each.size)


def argument_owner(module: Module, signature: Signature, offset: int) -> Owner:
    """Of what the pointer at that offset in the argument block points to."""
    parameter = parameter_at(signature, offset)
    attributes = module.decorations_of(parameter.id).get(Decoration.FuncParamAttr, ())
    promised = parameter.kind == "buffer" and FunctionParameterAttribute.NoWrite in attributes
    return Owner(Home.ARGUMENT, offset, promised or parameter.type.storage == StorageClass.UniformConstant)


def program_variables(module: Module) -> dict[int, tuple[Owner, int]]:
    """The owner and size of each variable in the program's data block, by its offset there."""

    variables = {}
    for variable, offset in Constants(module).block_offsets.items():
        inst = module.definitions[variable]
        constant = inst.operands[0] == StorageClass.UniformConstant
        read_only = constant or Decoration.Constant in module.decorations_of(variable)
        owner = Owner(Home.CONSTANT if constant else Home.GLOBAL, variable, read_only)
        variables[offset] = owner, read_variable(module, inst).type.size
    return variables
