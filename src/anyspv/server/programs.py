"""Compile and link programs."""

import contextlib
import os
import struct
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from anyspv.adapters.cpu import environment
from anyspv.environments.model import Environment
from anyspv.errors import ArgumentError, InvalidModuleError
from anyspv.llvm.opencl_c import compile_opencl
from anyspv.llvm.opencl_c.clang import HEADERS
from anyspv.llvm.opencl_c.options import VERSIONS, parse_options
from anyspv.server.binaries import Binary, Notes, Stage
from anyspv.spirv.constants import FLOAT_FORMATS, SpecConstant
from anyspv.spirv.grammar import ExecutionMode
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature, recorded_lists
from anyspv.spirv.validate import validate
from anyspv.transforms.variants.selector import Selector
from anyspv.transforms.variants.specialize import specialized

_DEFAULT_STANDARD = "CL1.2"  # as the specification says
_OWN_OPTIONS = ("-cl-kernel-arg-info", "-include", os.path.join(HEADERS, "platform.h"))
_LINK_OPTIONS = """
    -create-library -enable-link-options -cl-denorms-are-zero -cl-no-signed-zeros -cl-no-signed-zeroes
    -cl-unsafe-math-optimizations -cl-finite-math-only -cl-fast-relaxed-math -cl-no-subgroup-ifp -cl-kernel-arg-info
"""
_HINTED_TYPES = ("char", "short", "int", "long", "half", "float", "double")
_MAX_PARENT_FOLDERS = 8  # that an embedded header's name may climb


def is_checking() -> bool:
    return bool(os.environ.get("ANYSPV_CHECKED"))


@lru_cache(maxsize=16)
def module_of(spirv: bytes) -> Module:
    return validate(Module.from_binary(spirv, "<program>"))


def _attributes(module: Module, signature: Signature) -> Iterator[str]:
    modes = module.execution_modes.get(signature.function, {})
    for name, sizes in (
        ("reqd_work_group_size", signature.required_local_size),
        ("work_group_size_hint", modes.get(ExecutionMode.LocalSizeHint)),
        ("intel_reqd_sub_group_size", modes.get(ExecutionMode.SubgroupSize)),
    ):
        if sizes:
            yield f"{name}({','.join(map(str, sizes))})"
    for hint in modes.get(ExecutionMode.VecTypeHint, ()):
        sign = "".join(recorded_lists(module, "hint").get(signature.name, ()))
        yield f"vec_type_hint({sign}{_HINTED_TYPES[hint & 0xFFFF]}{hint >> 16 if hint >> 16 > 1 else ''})"


@contextlib.contextmanager
def _folder_of(headers: Sequence[tuple[str, bytes]]) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="anyspv-") as top:
        os.makedirs(folder := os.path.join(top, *"h" * _MAX_PARENT_FOLDERS))
        for name, text in reversed(headers):  # of two with one name, the first counts
            if not (path := os.path.normpath(os.path.join(folder, name))).startswith(top + os.sep):
                raise InvalidModuleError("its name leads out of the headers", place=name, remedy="give a relative name")
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(text)
        yield folder


def _modes(given: str, standard: str = "") -> tuple[bool, bool]:
    """The first two of a kernel's Notes."""
    is_old = bool(standard) and VERSIONS[standard] < 200
    return is_old or "-cl-uniform-work-group-size" in given.split(), "-cl-denorms-are-zero" in given.split()


def compile_source(text: bytes, given: str, headers: Sequence[tuple[str, bytes]]) -> tuple[Binary, str]:
    """With the compiler's warnings."""
    options = parse_options(given)
    options = options._replace(standard=options.standard or _DEFAULT_STANDARD, words=(*_OWN_OPTIONS, *options.words))
    options = options.for_checking() if is_checking() else options
    with _folder_of(headers) if headers else contextlib.nullcontext() as folder:
        if folder:
            options = options._replace(words=(f"-I{folder}", *options.words), folders=(folder, *options.folders))
        module, warnings = compile_opencl(text.rstrip(b"\0"), "<source>", options, environment())
    tells, modes = "-cl-kernel-arg-info" in given.split(), _modes(given, options.standard)
    types, qualifiers = (recorded_lists(module, key) if tells else {} for key in ("type", "type_qual"))
    notes = {
        name: Notes(*modes, " ".join(_attributes(module, own)), types.get(name, []), qualifiers.get(name, []))
        for name, own in module.kernels.items()
    }
    return Binary(Stage.OBJECT, notes, bytes(module)), warnings


def _value(constant: SpecConstant, data: bytes) -> int | float:
    if constant.type.kind == "float":
        return float(struct.unpack(FLOAT_FORMATS[constant.type.width], data)[0])
    return any(data) if constant.type.kind == "bool" else int.from_bytes(data, "little")


def with_constants(spirv: bytes, constants: Mapping[int, bytes], env: Environment) -> Module:
    """And with the function variants that suit `env`."""
    module = module_of(spirv)
    spec = {c.spec_id: _value(c, constants[c.spec_id]) for c in module.spec_constants if c.spec_id in constants}
    return specialized(module, Selector.of(env), spec, defaults=True)


def compile_spirv(spirv: bytes, given: str, constants: Mapping[int, bytes]) -> Binary:
    parse_options(given)
    module = with_constants(spirv, constants, environment())
    return Binary(Stage.OBJECT, dict.fromkeys(module.kernels, Notes(*_modes(given), "", [], [])), bytes(module))


def link(inputs: Sequence[Binary], given: str) -> Binary:
    """What an executable lacks shows when it is described."""
    if unknown := [word for word in given.split() if word not in _LINK_OPTIONS.split()]:
        raise ArgumentError(f"{unknown[0][:80]!r} is no option for linking", place="options", remedy="leave it out")
    stage = Stage.LIBRARY if "-create-library" in given.split() else Stage.EXECUTABLE
    if stage is Stage.EXECUTABLE and "-enable-link-options" in given.split():
        raise ArgumentError("-enable-link-options is for libraries", place="options", remedy="add -create-library")
    if len(inputs) == 1:
        return inputs[0]._replace(stage=stage)
    from anyspv.transforms.link import link_modules

    modules = [module_of(each.spirv) for each in inputs]
    linked = link_modules(modules, [], None, None, capabilities=False, library=True, allow_unresolved=True)
    return Binary(stage, {name: notes for each in inputs for name, notes in each.notes.items()}, bytes(linked))
