"""What a launch tells checked code, and what that code reports. Every word has 64 bits."""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

from anyspv.codegen.abi.fields import argument_fields
from anyspv.codegen.abi.layout import WORD
from anyspv.codegen.cpu.plan import LAUNCH_WORDS
from anyspv.llvm.data import Constants, read_variable
from anyspv.spirv.grammar import Decoration, FunctionParameterAttribute, StorageClass
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Parameter, Signature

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


class Shadow(NamedTuple):
    barriers: int
    grain: int  # bytes of local memory in a cell; 0 if the kernel has none
    cell_words: int

    @property
    def first_cell(self) -> int:
        return 2 * WORD * self.barriers

    def nbytes(self, local_bytes: int) -> int:
        return self.first_cell + (-(-local_bytes // self.grain) * self.cell_words * WORD if self.grain else 0)


class Checks(NamedTuple):
    sites: Sequence[Site]
    shadow: Shadow
    searches: bool  # whether it needs the table of objects

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> "Checks":
        sites, shadow, searches = fields
        return cls([Site(Fault(fault), *rest) for fault, *rest in sites], Shadow(*shadow), searches)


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


def launch_words(signature: Signature) -> list[str]:
    """Those of plain code, EXTRA_WORDS, then the size of each pointer's object, by its offset."""
    pointers = [field.offset for field in argument_fields(signature) if field.kind in ("buffer", "local")]
    return [*LAUNCH_WORDS, *EXTRA_WORDS, *(f"size.{offset}" for offset in pointers)]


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
