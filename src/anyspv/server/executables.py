"""Describe a linked program to native/opencl/core/executable.c, and compile its kernels' forms."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from math import prod
from typing import TYPE_CHECKING

from anyspv.adapters.base import Options
from anyspv.adapters.cpu import environment, guessing
from anyspv.adapters.cpu.guessing import Made
from anyspv.adapters.cpu.specialiser import Specialiser
from anyspv.adapters.cpu.words import KernelWords, named_facts
from anyspv.codegen.abi.fields import argument_fields
from anyspv.environments.translated import for_checking
from anyspv.graph import reach
from anyspv.llvm.data import ProgramData, program_data, read_variable
from anyspv.server import binaries
from anyspv.server.binaries import Notes
from anyspv.server.linking import linker
from anyspv.server.messages import Item
from anyspv.server.programs import is_checking, module_of
from anyspv.spirv.grammar import StorageClass
from anyspv.spirv.module import Module
from anyspv.spirv.sections import VARIABLE_OPS
from anyspv.spirv.signature import Parameter, Signature
from anyspv.transforms.dead_code import UseGraph
from anyspv.transforms.retarget import fit

if TYPE_CHECKING:
    from anyspv.server.checking import Inspector

# These are in the order of their enumerations in executable.h.
_KINDS = ("value", "buffer", "local", "image", "sampler")
_SPACES = ("private", "global", "constant", "local")
_ACCESS = (None, "read_only", "write_only", "read_write")
_QUALIFIERS = ("const", "restrict", "volatile")
_NO_NOTES = Notes(False, False, "", [], [])


def _space(parameter: Parameter) -> str:
    if parameter.kind == "buffer" and parameter.type.storage is StorageClass.UniformConstant:
        return "constant"
    return {"buffer": "global", "image": "global", "local": "local"}.get(parameter.kind, "private")


def _parameter(signature: Signature, parameter: Parameter, notes: Notes) -> Iterator[Item]:
    image, index = parameter.image, parameter.index
    yield _KINDS.index(parameter.kind if parameter.kind in _KINDS else "value")
    yield from (parameter.offset, parameter.size, signature.descriptor_offsets.get(index, 0))
    yield from (image.dimensions, image.arrayed, image.buffer, image.depth) if image else (0, 0, 0, 0)
    yield from (_SPACES.index(_space(parameter)), _ACCESS.index(image.access if image else None))
    qualifiers = "".join(notes.qualifiers[index : index + 1]).split()
    yield sum(1 << bit for bit, word in enumerate(_QUALIFIERS) if word in qualifiers)
    yield from ("".join(notes.types[index : index + 1]), parameter.name)


class Executable:
    def __init__(self, data: bytes) -> None:
        binary = binaries.decode(data)
        self._notes, self._module = binary.notes, module_of(binary.spirv)
        self._specialisers: dict[str, Specialiser] = {}
        self._inspectors: dict[str, Inspector] = {}

    @cached_property
    def _fitted(self) -> Module:
        return fit(self._module, for_checking(environment()) if is_checking() else environment()).require(
            everything=True
        )

    @cached_property
    def _uses(self) -> UseGraph:
        return UseGraph(self._fitted)

    def _specialiser(self, name: str) -> Specialiser:
        if name not in self._specialisers:
            signature = self._fitted.kernels[name].with_modes_of(self._module.kernels[name])
            self._specialisers[name] = Specialiser(self._fitted, signature, Options())
        return self._specialisers[name]

    def inspector(self, name: str) -> "Inspector":
        from anyspv.server.checking import Inspector

        return self._inspectors.setdefault(name, Inspector(self._fitted, self._specialiser(name).signature))

    def _local_bytes(self, signature: Signature) -> int:
        local = [inst for inst in self._fitted.with_opcode(*VARIABLE_OPS) if inst.operands[0] is StorageClass.Workgroup]
        reached = reach(self._uses.uses, [signature.function]) if local else ()
        return sum(read_variable(self._fitted, inst).type.size for inst in local if inst.id in reached)

    def _kernel(self, signature: Signature) -> Iterator[Item]:
        """Translating it shows whether it can run."""
        specialiser, notes = self._specialiser(signature.name), self._notes.get(signature.name, _NO_NOTES)
        fitted, formats = specialiser.signature, specialiser.code.formats
        yield from (signature.name, notes.attributes, json.dumps(formats) if formats else "", notes.uniform)
        yield from (*(signature.required_local_size or (0, 0, 0)), signature.required_subgroup_size or 0)
        yield from (self._local_bytes(fitted), KernelWords(fitted, notes.flushes).arguments)
        pointers = [field.offset for field in argument_fields(fitted) if field.kind == "buffer"]
        yield from (len(pointers), *pointers, len(signature.parameters))
        for parameter in signature.parameters:
            yield from _parameter(signature, parameter, notes)

    def description(self) -> Iterator[Item]:
        kernels = self._module.kernels.values()
        data = program_data(self._fitted) if kernels else ProgramData(b"", 1, ())
        yield data.image
        yield from (data.alignment, len(data.relocations), *data.relocations, len(kernels))
        for signature in kernels:
            yield from self._kernel(signature)

    def form(self, name: str, is_ripe: bool, words: Sequence[int], loaded: Sequence[Made]) -> tuple[Item, ...]:
        """Its Plan, its code, its Made and any Inspected; or nothing, if none is better than those `loaded`."""
        if is_checking():
            with linker() as shared_library:
                plan, code, inspected = self.inspector(name).form()
                return plan, shared_library(code), "", inspected
        (specialiser := self._specialiser(name)).learn(loaded)
        facts = named_facts(specialiser.words.keys, words)
        step = specialiser.next_step(facts, loaded) if is_ripe else None
        if not step and guessing.best(loaded, facts):
            return "", "", "", ""
        with linker() as shared_library:
            form = specialiser.compile(*step) if step else specialiser.serving(facts, prod(words[:3]))
            return form.described(specialiser.words), shared_library(form.code), form.made.to_json(), ""

    def keep_winner(self, name: str, words: Sequence[int], shape: int) -> bool:
        specialiser = self._specialiser(name)
        return specialiser.keep_winner(named_facts(specialiser.words.keys, words), shape)


executable = lru_cache(maxsize=64)(Executable)
