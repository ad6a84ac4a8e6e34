"""A flat, unchanging list of instructions, and the indexes into it, which are built on demand."""

from array import array
from collections import defaultdict
from collections.abc import Container, Iterable, KeysView, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from anyspv.errors import Error
from anyspv.spirv import binary
from anyspv.spirv.grammar import GENERATORS, AddressingModel, Decoration, Enumerant, LinkageType, Op, Version
from anyspv.spirv.instruction import NO_ID, Id, Instruction

ErrorT = TypeVar("ErrorT", bound=Error)
Annotations = Mapping[Enumerant, tuple[Any, ...]]

_NO_ANNOTATIONS: Annotations = MappingProxyType({})
_NON_SEMANTIC_SETS = ("NonSemantic.", "OpenCL.DebugInfo.", "DebugInfo", "SPIRV.debug")
_DECORATING_OPS = (Op.Decorate, Op.DecorateId, Op.DecorateString)


class Block(NamedTuple):
    label: Id
    body: tuple[Instruction, ...]  # from after OpLabel, up to the next label or the function's end


class Function(NamedTuple):
    definition: Instruction  # the OpFunction
    parameters: tuple[Instruction, ...]
    blocks: tuple[Block, ...]  # none in an imported function


class EntryPoint(NamedTuple):
    declaration: Instruction
    condition: Id  # NO_ID unless it is one of several function variants
    model: Enumerant
    function: Id
    name: str
    interface: tuple[Id, ...]


class Index:
    """The part of a Module that needs no understanding of types or constants, and from which those are read."""

    def __init__(
        self,
        header: binary.Header,
        instructions: Iterable[Instruction],
        source: str = "<module>",
        lines: Mapping[int, int] | None = None,
    ) -> None:
        self._header, self._instructions, self._source = header, tuple(instructions), source
        self._lines = lines or {}  # of assembly text, by word offset
        self.known_valid = False  # set by `validate`

    @property
    def header(self) -> binary.Header:
        return self._header

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        return self._instructions

    @property
    def source(self) -> str:
        """Where it came from, for messages."""
        return self._source

    @property
    def version(self) -> Version:
        """(major, minor)"""
        return self.header.version

    @property
    def generator(self) -> str:
        tool, revision = divmod(self.header.generator, 1 << 16)
        return f"{GENERATORS.get(tool, f'Unknown({tool})')}; {revision}"

    @cached_property
    def extensions(self) -> frozenset[str]:
        """Names of the extensions that it declares unconditionally."""
        return frozenset(inst.operands[0] for inst in self.with_opcode(Op.Extension))

    @cached_property
    def capabilities(self) -> frozenset[str]:
        """Names of the capabilities that it declares unconditionally."""
        return frozenset(inst.operands[0].name for inst in self.with_opcode(Op.Capability))

    @cached_property
    def possible_capabilities(self) -> frozenset[Enumerant]:
        """The capabilities that it declares, with or without a condition."""
        return frozenset(inst.operands[-1] for inst in self.with_opcode(Op.Capability, Op.ConditionalCapabilityINTEL))

    @cached_property
    def _positions(self) -> Mapping[Enumerant, Sequence[int]]:
        positions: dict[Enumerant, array[int]] = defaultdict(lambda: array("I"))
        for position, inst in enumerate(self.instructions):
            positions[inst.op].append(position)
        return dict(positions)

    @property
    def opcodes(self) -> KeysView[Enumerant]:
        return self._positions.keys()

    def with_opcode(self, *opcodes: Enumerant) -> list[Instruction]:
        """The instructions that have one of these opcodes, in order."""
        instructions = self.instructions
        return [instructions[at] for at in sorted(at for op in opcodes for at in self._positions.get(op, ()))]

    @cached_property
    def entry_points(self) -> tuple[EntryPoint, ...]:
        found = []
        for inst in self.with_opcode(Op.EntryPoint, Op.ConditionalEntryPointINTEL):
            operands: tuple[Any, ...] = (NO_ID, *inst.operands) if inst.op == Op.EntryPoint else inst.operands
            condition, model, function, name, *interface = operands
            found.append(EntryPoint(inst, condition, model, function, name, tuple(interface)))
        return tuple(found)

    @cached_property
    def _non_semantic_sets(self) -> frozenset[Id]:
        imports = self.with_opcode(Op.ExtInstImport)
        return frozenset(inst.id for inst in imports if inst.operands[0].startswith(_NON_SEMANTIC_SETS))

    def is_non_semantic(self, extended: Instruction) -> bool:
        """Whether an OpExtInst is debug information or the like, which never changes what a kernel computes."""
        return extended.operands[0] in self._non_semantic_sets

    def _linked_names(self, linkage: Container[Enumerant]) -> frozenset[str]:
        decorated = (own for own in self._decorations.values() if Decoration.BuiltIn not in own)
        links = filter(None, (own.get(Decoration.LinkageAttributes) for own in decorated))
        return frozenset(name for name, kind in links if kind in linkage)

    @property
    def imports(self) -> frozenset[str]:
        """Names of the functions and variables that it takes from other modules, built-in variables aside."""
        return self._linked_names({LinkageType.Import}) - self.exports

    @cached_property
    def is_32_bit(self) -> bool:
        """Whether its addresses are. Its `types` still have the sizes that retargeting will give them."""
        return any(inst.operands[0] is AddressingModel.Physical32 for inst in self.with_opcode(Op.MemoryModel))

    @property
    def exports(self) -> frozenset[str]:
        return self._linked_names(set(LinkageType) - {LinkageType.Import})

    @cached_property
    def stand_ins(self) -> Mapping[int, Id]:
        """Each imported variable that the module itself goes on to export, with that export.

        A constant cannot refer ahead, so this is how initialisers point to each other in a cycle.
        """
        waiting, found = dict[str, Id](), dict[int, Id]()
        for variable in (inst.id for inst in self.with_opcode(Op.Variable)):
            name, kind = self.decorations_of(variable).get(Decoration.LinkageAttributes, ("", None))
            if kind is LinkageType.Import:
                waiting[name] = variable
            elif name in waiting:
                found[waiting.pop(name)] = variable
        return found

    @cached_property
    def definitions(self) -> Mapping[int, Instruction]:
        return {inst.id: inst for inst in self.instructions if inst.id}

    @cached_property
    def names(self) -> Mapping[int, str]:
        return {inst.operands[0]: inst.operands[1] for inst in self.with_opcode(Op.Name)}

    @cached_property
    def _decorations(self) -> Mapping[int, Annotations]:
        table: dict[int, dict[Enumerant, tuple[Any, ...]]] = {}

        def add(target: int, decoration: Enumerant, parameters: tuple[Any, ...]) -> None:
            own = table.setdefault(target, {})
            earlier = own.get(decoration, ()) if decoration == Decoration.FuncParamAttr else ()
            own[decoration] = tuple(dict.fromkeys(earlier + parameters)) if earlier else parameters

        for inst in self.with_opcode(*_DECORATING_OPS, Op.GroupDecorate):
            if inst.op in _DECORATING_OPS:
                add(inst.operands[0], inst.operands[1], inst.operands[2:])
            else:
                for decoration, parameters in list(table.get(inst.operands[0], {}).items()):
                    for target in inst.operands[1:]:
                        add(target, decoration, parameters)
        return table

    def decorations_of(self, target: int) -> Annotations:
        """Decoration -> its parameters, groups applied. FuncParamAttr lists every attribute given."""
        return self._decorations.get(target, _NO_ANNOTATIONS)

    @cached_property
    def execution_modes(self) -> Mapping[int, Annotations]:
        """Entry-point function -> mode -> its parameters."""
        table: dict[int, dict[Enumerant, tuple[Any, ...]]] = {}
        for inst in self.with_opcode(Op.ExecutionMode, Op.ExecutionModeId):
            table.setdefault(inst.operands[0], {})[inst.operands[1]] = inst.operands[2:]
        return table

    @cached_property
    def functions(self) -> Mapping[int, Function]:
        """Every function by id, in order. Needs a valid layout."""
        functions: dict[int, Function] = {}
        parameters: list[Instruction] = []
        blocks: list[tuple[Id, list[Instruction]]] = []
        for inst in self.instructions:
            if inst.op == Op.Function:
                definition, parameters, blocks = inst, [], []
            elif inst.op == Op.FunctionParameter:
                parameters.append(inst)
            elif inst.op == Op.Label:
                blocks.append((inst.id, []))
            elif inst.op == Op.FunctionEnd:
                frozen = tuple(Block(label, tuple(body)) for label, body in blocks)
                functions[definition.id], blocks = Function(definition, tuple(parameters), frozen), []
            elif blocks:
                blocks[-1][1].append(inst)
        return functions

    @cached_property
    def _offsets(self) -> Mapping[int, int]:
        offsets, at = {}, binary.HEADER_WORDS
        for inst in self.instructions:
            offsets[id(inst)] = at
            at += len(binary.encode_instruction(inst))
        return offsets

    def place(self, inst: Instruction) -> str:
        """Where an instruction stands, as in "blur.spv, word 41: %7 = OpTypeFloat 64"."""
        offset = self._offsets.get(id(inst))
        return f"{self.source if offset is None else binary.position(self.source, offset, self._lines)}: {inst}"

    def error(
        self, kind: type[ErrorT], inst: Instruction, cause: str, remedy: str = "rebuild the module from its source"
    ) -> ErrorT:
        return kind(cause, place=self.place(inst), remedy=remedy)

    @cached_property
    def _binary(self) -> bytes:
        return binary.encode(self.header, self.instructions)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the binary."""
        import hashlib  # loads OpenSSL, which translating does not need

        return hashlib.sha256(self._binary).hexdigest()

    def __bytes__(self) -> bytes:
        return self._binary
