"""LLVM IR to SPIR-V. LLVM reads it, `legalise` rewrites all that SPIR-V lacks, and `writer` spells out what is left."""

from anyspv.errors import Error, InvalidModuleError, UnsupportedError
from anyspv.llvm.ir import model as ll
from anyspv.llvm.to_spirv.legalise import legalise
from anyspv.llvm.to_spirv.reading import model_of, read
from anyspv.llvm.to_spirv.writer import write
from anyspv.spirv.module import Module
from anyspv.spirv.validate import validate


def _translate(module: ll.Module, source: str) -> Module:
    try:
        written = write(module, legalise(module), source)
    except Error as error:
        error.place = ", ".join(filter(None, (source, error.place)))
        raise
    except RecursionError:
        cause = "its types or constants nest too deeply"
        raise UnsupportedError(cause, place=source, remedy="keep to 100 levels") from None
    try:
        return validate(written)
    except InvalidModuleError as error:  # recursion, or a built-in function that is declared wrongly
        cause = f"it has no valid form in SPIR-V: {error.cause} ({error.place.partition(': ')[2]})"
        raise UnsupportedError(cause, place=source, remedy=error.remedy) from None


def from_llvm(data: bytes, source: str) -> Module:
    """A valid module from text or bitcode. It uses whichever extensions express the IR best."""
    return _translate(read(data, source), source)


def from_printed(text: bytes, source: str) -> Module:
    """As `from_llvm`, of what our own clang has just printed, and so needs no second reading."""
    return _translate(model_of(text, source), source)
