"""Say what a file is, when it is not a SPIR-V module."""

import codecs
import re

from anyspv.errors import Error, InvalidModuleError
from anyspv.spirv.binary import BYTE_ORDERS

BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
LLVM_TEXT = rb"^[ \t]*(?:target (?:triple|datalayout)|source_filename|define |declare )"
OPENCL_C = rb"\b(?:__)?kernel(?:\s+(?:void|__attribute__)\b|_exec\s*\()|\bvoid\s+(?:__)?kernel\s"

_EXTRACT = "if it embeds SPIR-V, take that out with `anyspv extract`"
_TRANSLATE = "turn it into SPIR-V with `anyspv translate`"
_GIVE_SPIRV = "give a SPIR-V binary or SPIR-V assembly text"

_SIGNATURES: tuple[tuple[tuple[bytes, ...], str, str], ...] = (
    (BITCODE_MAGIC, "LLVM bitcode", _TRANSLATE),
    ((b"\x7fELF",), "an ELF executable, library or object file", _EXTRACT),
    ((b"MZ",), "a Windows executable or library", _EXTRACT),
    ((b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"), "a Mach-O executable or library", _EXTRACT),
    ((b"!<arch>\n",), "a static library", _EXTRACT),
    ((b"PK\x03\x04",), "a ZIP archive or wheel", _EXTRACT),
    ((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh"), "a compressed file", _EXTRACT),
    ((b"__CLANG_OFFLOAD_BUNDLE__", b"\x10\xff\x10\xad"), "a Clang offload bundle", _EXTRACT),
    ((b"\x50\xed\x55\xba",), "a CUDA fat binary", _GIVE_SPIRV),
    ((b"DXBC",), "a DirectX shader", _GIVE_SPIRV),
    ((b"\x93NUMPY",), "a NumPy array", _GIVE_SPIRV),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "UTF-16 text", "save it as UTF-8"),
    ((b"119734787 ",), "llvm-spirv's internal text format", "convert it with `llvm-spirv -to-binary`"),
    ((b"version https://git-lfs",), "a Git LFS pointer", "fetch the real file with `git lfs pull`"),
)
_LANGUAGES = (
    (LLVM_TEXT, "LLVM IR text", _TRANSLATE),
    (rb"^#version \d", "a GLSL shader", _GIVE_SPIRV),
    (rb"^\.(?:version|target) ", "PTX", _GIVE_SPIRV),
    (rb"\b__global__\b", "CUDA or HIP source", "compile it to SPIR-V first"),
    (OPENCL_C, "OpenCL C source", _TRANSLATE),
)
_ASSEMBLY = re.compile(rb"(?:\s++|;[^\r\n]*+)*+(?:Op[A-Z]|![0-9]|%[^\s=]++\s*+=\s*+Op)")
_LLVM_START = (
    rb"(?:\s++|;[^\r\n]*+)*+"
    rb'(?:target +(?:triple|datalayout)\b|source_filename *=|(?:define|declare) [^;\n]*@|[@%$][-\w$."]+ *=)'
)
_SAMPLE_BYTES = 1 << 16


def is_assembly(data: bytes) -> bool:
    """Whether it starts as SPIR-V assembly text does."""
    return bool(_ASSEMBLY.match(data.removeprefix(codecs.BOM_UTF8)))


def is_llvm_text(data: bytes) -> bool:
    """Whether it starts as LLVM IR does, and no C could."""
    return bool(re.match(_LLVM_START, data.removeprefix(codecs.BOM_UTF8)))


def foreign_file(data: bytes, source: str) -> Error:
    """The error for data that is not assembly text."""

    def refuse(what: str, remedy: str) -> Error:
        return InvalidModuleError(f"it is {what}, not a SPIR-V module", place=source, remedy=remedy)

    sample = data[:_SAMPLE_BYTES]
    if data[:4] in BYTE_ORDERS:
        return InvalidModuleError("it is a SPIR-V binary, not assembly text", place=source, remedy="use it as it is")
    if not data.strip():
        return refuse("an empty file", "check the step that should have written it")
    for prefixes, what, remedy in _SIGNATURES:
        if data.startswith(prefixes):
            return refuse(what, remedy)
    if b"\0" in sample or len(data) < 4:
        return refuse(f"unknown binary data that starts with {data[:4].hex(' ')}", _GIVE_SPIRV)
    for pattern, what, remedy in _LANGUAGES:
        if re.search(pattern, sample, re.MULTILINE):
            return refuse(what, remedy)
    return refuse("text that does not start with a SPIR-V instruction", _GIVE_SPIRV)
