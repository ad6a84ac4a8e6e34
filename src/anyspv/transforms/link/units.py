"""Put the input modules side by side in one, with their ids apart and their equal types and constants merged."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from anyspv.environments.profiles import everything
from anyspv.environments.translated import is_debug_set
from anyspv.errors import UnsupportedError
from anyspv.spirv.binary import MAX_BOUND, Header
from anyspv.spirv.grammar import Op, Version
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import EXTENDED_OPS
from anyspv.spirv.validate.repairs import repaired
from anyspv.transforms import layout
from anyspv.transforms.link.conditions import Condition
from anyspv.transforms.merge import compact_ids, merge_equal
from anyspv.transforms.needs import needs_of
from anyspv.transforms.retarget import fit

BASE = 0


@dataclass(frozen=True, eq=False)
class Unit:
    """One input. `variant` is BASE for every module of the base, and counts the variants from 1."""

    module: Module
    variant: int = BASE
    condition: Condition | None = None


class Combined:
    """`module` holds every unit, and is no valid module yet: its symbols are still to be resolved."""

    def __init__(self, units: Sequence[Unit]) -> None:
        self.units = units
        _check_compatible([unit.module for unit in units])
        has_variants = any(unit.variant for unit in units)
        version = max(unit.module.version for unit in units)
        self._starts, bound = [], 0
        preamble: list[Instruction] = []
        declarations: list[Instruction] = []
        code: list[Instruction] = []
        for unit in units:
            instructions = _without_groups(_in_version(repaired(unit.module), version))
            if has_variants:
                instructions = _without_debug_sets(instructions)
            own = compact_ids(unit.module.rewritten(instructions))
            self._starts.append(bound)
            sections = layout.split([inst.renamed(lambda old: Id(old + self._starts[-1])) for inst in own.instructions])
            preamble += [inst for inst in sections.preamble if not (bound and inst.op is Op.MemoryModel)]
            declarations += sections.declarations
            code += sections.code
            bound += own.header.bound
        if bound > MAX_BOUND:
            cause = f"the modules have {bound} ids in all, and SPIR-V allows {MAX_BOUND}"
            raise UnsupportedError(cause, remedy="link them into several modules")
        header = Header(version, generator=0, bound=bound)
        sections = layout.Sections(_stated_once(preamble), declarations, code)
        self.module = merge_equal(Module(header, layout.join(sections), units[0].module.source))

    def unit_of(self, result: Id) -> Unit:
        """The unit that defined an id. Of merged declarations, that is the first."""
        return self.units[max(bisect.bisect_left(self._starts, result) - 1, 0)]


def _check_compatible(modules: Sequence[Module]) -> None:
    models = [next(inst for inst in module.instructions if inst.op is Op.MemoryModel) for module in modules]
    for module, model in zip(modules, models, strict=True):
        if model != models[0]:
            cause = f"{modules[0].source} has {models[0]}"
            raise module.error(UnsupportedError, model, cause, "compile all the modules for the same target")


def _in_version(module: Module, version: Version) -> Module:
    """Later versions have dropped a few instructions."""
    if module.version == version or all((need.last_version or version) >= version for need in needs_of(module)):
        return module
    return fit(module, replace(everything(), versions=frozenset({version}))).require(everything=True)


def _without_groups(module: Module) -> Iterator[Instruction]:
    """Each id gets its own decorations, so that it can be merged or dropped alone."""
    groups: dict[Id, list[Instruction]] = defaultdict(list)
    for inst in module.instructions:
        if inst.op in layout.ATTACHED_OPS and module.definitions[inst.operands[0]].op is Op.DecorationGroup:
            groups[inst.operands[0]] += [inst] * (inst.op is not Op.Name)
    for inst in module.instructions:
        if inst.op is Op.GroupDecorate:
            for each in groups.get(inst.operands[0], ()):
                yield from (each._replace(operands=(target, *each.operands[1:])) for target in inst.operands[1:])
        elif inst.op is Op.GroupMemberDecorate:
            for each in groups.get(inst.operands[0], ()):
                for member in zip(inst.operands[1::2], inst.operands[2::2], strict=True):
                    yield Instruction(Op.MemberDecorate, operands=(*member, *each.operands[1:]))
        elif inst.op is not Op.DecorationGroup and not (inst.op in layout.ATTACHED_OPS and inst.operands[0] in groups):
            yield inst


def _without_debug_sets(instructions: Iterable[Instruction]) -> Iterator[Instruction]:
    """Source-level debug information refers to everything in its module, so it cannot be split by condition."""
    kept, gone = [], set()
    for inst in instructions:
        is_import = inst.op is Op.ExtInstImport and is_debug_set(inst.operands[0])
        if is_import or (inst.op in EXTENDED_OPS and inst.operands[0] in gone):
            gone.add(inst.id)
        else:
            kept.append(inst)
    return layout.without_mentions(kept, gone)


def _stated_once(preamble: list[Instruction]) -> list[Instruction]:
    """Each module says where it came from. Text that goes on in OpSourceContinued has a file, and so differs."""
    first: dict[Instruction, int] = {}
    notes = (Op.Source, Op.SourceExtension, Op.ModuleProcessed)
    return [inst for n, inst in enumerate(preamble) if inst.op not in notes or first.setdefault(inst, n) == n]
