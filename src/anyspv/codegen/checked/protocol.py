"""What a launch tells checked code, and what that code reports. Every word has 64 bits.

native/launch/inspection.c has the launch's half.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

from anyspv.codegen.abi.fields import Field, argument_fields
from anyspv.codegen.cpu.plan import LAUNCH_WORDS
from anyspv.llvm.data import Constants, read_variable
from anyspv.spirv.grammar import Decoration, FunctionParameterAttribute, StorageClass
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Parameter, Signature

# A stamp says who last touched some memory. From its lowest bit: the linear local id, whether others did the same,
# the site, and the launch's clock.
ITEM_BITS, SITE_SHIFT, CLOCK_SHIFT = 13, 14, 32
SEVERAL = 1 << ITEM_BITS
LOGGED_GROUPS = 1 << 22  # the latest, each as its starting clock above its linear id
UNWRITTEN_WORD = 0xFFA5C396  # what new global memory is filled with; as a float, a signalling NaN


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
    cells: int  # as in provenance.Extent


class Fault(IntEnum):
    NONE = auto()  # the site only notes where a value that was never written came from
    ACCESS = auto()  # null, out of bounds, read-only or misaligned: the record tells which
    UNWRITTEN = auto()
    RACE = auto()
    IMAGE = auto()
    BARRIER = auto()
    DIVISION = auto()
    UNREACHABLE = auto()
    HALTED = auto()  # told to stop, by another fault or by the time limit


class Site(NamedTuple):
    """One test in the code."""

    fault: Fault
    position: int = -1  # a key of `Checks.places`
    verb: str = ""  # what the access does, or what becomes of an unwritten value
    number: int = 1  # the alignment that the module promises; or, with no fault, the id of a private variable


class Frame(NamedTuple):
    file: str  # if there is no line, the place in the module
    line: int
    column: int


class Checks(NamedTuple):
    sites: Sequence[Site]
    places: Mapping[int, Sequence[Frame]]  # each with the calls that lead to it, the innermost first
    searches: bool  # whether it needs the table of objects
    words: Sequence[int]  # an Inspected

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> "Checks":
        sites, places, *others = fields
        frames = {int(position): [Frame(*frame) for frame in path] for position, path in places.items()}
        return cls([Site(Fault(fault), *rest) for fault, *rest in sites], frames, *others)


class Record(NamedTuple):
    """Of a site's first fault."""

    times: int
    order: int  # among the launch's faults, from 1
    group: int  # linear
    item: int  # linear, within the group
    owner: int
    base: int
    size: int
    address: int
    nbytes: int
    detail: int  # how many reached a barrier; the site that gave an unwritten value; or an image's axis
    stamp: int  # of the other access of a race
    other_group: int  # and its group plus 1, or 0 if that is no longer known


# The report starts with these words. A Record for each site follows.
STOP = 0  # work-groups of this rank and above give up; a fault's rank is twice its group, plus 1 if it is UNWRITTEN
FAULTS = 1  # sites with a Record
REPEATS = 2  # faults that a work-item has gone on from
CLOCK, GROUPS_STARTED, GROUP, GROUP_START = range(3, 7)
HEADER_WORDS = 7

EXTRA_WORDS = (
    "report",
    "table",
    "table_end",
    "log",
    "group_state",
    "local_twin",
    "local_cells",
    "local_end",
    "goes_on",
)
"""Addresses, but for the last two. What lies from `group_state` up to `local_cells` is cleared for each work-group."""


def pointer_fields(signature: Signature) -> list[Field]:
    return [field for field in argument_fields(signature) if field.kind in ("buffer", "local")]


def launch_words(signature: Signature) -> list[str]:
    """Those of plain code, EXTRA_WORDS, then an Entry for each pointer's object, by the pointer's offset."""
    entries = (f"{name}.{field.offset}" for field in pointer_fields(signature) for name in Entry._fields)
    return [*LAUNCH_WORDS, *EXTRA_WORDS, *entries]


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
