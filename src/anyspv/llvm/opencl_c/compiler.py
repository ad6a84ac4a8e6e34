"""Make a module with clang, in which `inline` functions can be called.

In C99 a plain `inline` function has no definition of its own, so a call that is not inlined has nothing to call.
Drivers define it, and programs count on that.
"""

from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.llvm.opencl_c import clang
from anyspv.llvm.to_spirv import from_llvm, from_printed
from anyspv.spirv.grammar import Decoration, LinkageType, Op
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.validate import validate
from anyspv.transforms.dead_code import UseGraph
from anyspv.transforms.declarations import declare_features, restate_interfaces

MAX_IR_BYTES = 256 << 20

_WITHOUT_INLINE = ("-w", *(f"-D{keyword}=" for keyword in ("inline", "__inline", "__inline__")))


def _module(job: clang.Job, ir: bytes) -> Module:
    if len(ir) > MAX_IR_BYTES:
        cause = f"its LLVM IR is larger than the limit of {MAX_IR_BYTES / (1 << 20):g} MiB"
        raise UnsupportedError(cause, place=job.source, remedy="split the source, or pass large tables as buffers")
    return (from_printed if job.is_own else from_llvm)(ir, job.source)


def _exporting_only(module: Module, names: frozenset[str]) -> Module:
    def is_other_export(inst: Instruction) -> bool:
        match inst.operands if inst.op is Op.Decorate else ():
            case (_, Decoration.LinkageAttributes, name, kind):
                return kind is not LinkageType.Import and name not in names
        return False

    graph = UseGraph(module.rewritten(inst for inst in module.instructions if not is_other_export(inst)))
    kept = graph.exports() | {inst.id for inst in module.with_opcode(Op.String)}
    return validate(declare_features(restate_interfaces(graph.keep(graph.entries, kept))))


def compile_job(job: clang.Job, *more: str) -> tuple[Module, str]:
    """The module, and clang's warnings.

    Compiling without the keyword would export every such function, used or not, and two modules with the same header
    could not be linked. So that is a second try, for a module that lacks something, and keeps the first one's exports.
    """
    ir, warnings = clang.run(job, *more)
    module = _module(job, ir)
    if lacking := {name for name in module.imports if not name.startswith("llvm.")}:
        try:
            whole = _module(job, clang.run(job, *_WITHOUT_INLINE)[0])
        except InvalidModuleError:  # the source needs the keyword for something else, as C++ may
            return module, warnings
        if lacking - whole.imports:
            module = _exporting_only(whole, module.exports)
    return module, warnings
