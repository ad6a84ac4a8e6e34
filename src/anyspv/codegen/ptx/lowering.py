"""Turn a translated kernel into a module for NVPTX."""

from typing import NamedTuple

from anyspv.codegen.abi.layout import end_to_end
from anyspv.codegen.ir.reader.layout import size_of
from anyspv.codegen.ptx.layout import LOCAL_ALIGNMENT
from anyspv.codegen.ptx.meetings import name_lanes
from anyspv.codegen.ptx.primitives import LAUNCH, nvptx_primitives
from anyspv.llvm.defining import define_primitives
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant, expression
from anyspv.llvm.ir.edit import prepend_argument, prepend_parameter, repeat, retype, rewrite_module, substitute
from anyspv.llvm.ir.model import Value, Variable
from anyspv.llvm.ir.types import array, pointer
from anyspv.llvm.kernel import KernelCode
from anyspv.llvm.primitives import CONSTANT, GENERIC, KERNEL_SYMBOL, LOCAL
from anyspv.spirv.types import align_up

MAX_STATIC_SHARED_BYTES = 48 << 10

DYNAMIC_SHARED = expression("addrspacecast", "ptr", Value(pointer(LOCAL), "@dynamic_shared"))

_MADE_GENERIC = frozenset(map(pointer, (CONSTANT, LOCAL, GENERIC)))
_FENCES_BEFORE = {"release": "acq_rel", "acq_rel": "acq_rel", "seq_cst": "seq_cst"}


class SharedMemory(NamedTuple):
    static: int  # bytes
    reserved: int  # the start of dynamic shared memory that variables occupy


def _scope_atomics(f: Builder, inst: ll.Instruction) -> Value | None:
    """Nothing beyond the GPU sees its memory while a kernel runs, so that is the widest scope needed."""
    if not (ordering := inst.access.ordering):
        return None
    if inst.op != "atomicrmw":
        return repeat(f, inst, access=inst.access._replace(scope="device"))
    # LLVM's NVPTX back end ignores the ordering of an atomicrmw, so fences have to supply it.
    scope = "block" if inst.address.type == pointer(LOCAL) else "device"
    if ordering in _FENCES_BEFORE:
        f.fence(_FENCES_BEFORE[ordering], scope)
    old = repeat(f, inst, access=inst.access._replace(ordering="monotonic", scope=scope))
    if ordering in ("acquire", "acq_rel", "seq_cst"):
        f.fence("acq_rel", scope)
    return old


def _flatten_spaces(module: ll.Module) -> None:
    """Make every pointer that is not global a generic one, as CUDA C does; LLVM infers the spaces again.

    Address 0 of shared memory is valid, so a local pointer could not otherwise be told from null.
    """

    def drop_cast(f: Builder, inst: ll.Instruction) -> Value | None:
        return inst.operands[0] if inst.op == "addrspacecast" and inst.operands[0].type == inst.type else None

    retype(module, lambda type_: "ptr" if type_ in _MADE_GENERIC else type_)
    rewrite_module(module, "flat", drop_cast)
    for variable in [variable for variable in module.variables.values() if variable.space == CONSTANT]:
        module.add(variable._replace(space=0))


def _place_locals(module: ll.Module) -> SharedMemory:
    """Variables too large for static shared memory go at the start of the dynamic kind."""
    variables = [variable for variable in module.variables.values() if variable.space == LOCAL]
    starts, end = end_to_end((size_of(variable.type), variable.alignment) for variable in variables)
    end = align_up(end, LOCAL_ALIGNMENT)
    is_static, addresses = end <= MAX_STATIC_SHARED_BYTES, {}
    for variable, start in zip(variables, starts, strict=True):
        if is_static:
            address = module.add(variable._replace(flags=["internal"], initializer=Value(variable.type, "undef")))
            addresses[variable.symbol] = expression("addrspacecast", "ptr", address)
        else:
            del module.variables[variable.symbol]
            offset = constant("i64", start)
            addresses[variable.symbol] = expression("getelementptr", "ptr", DYNAMIC_SHARED, offset, inner="i8")
    most = max([LOCAL_ALIGNMENT, *(variable.alignment for variable in variables)])
    module.add(Variable("@dynamic_shared", array(0), LOCAL, None, ["external"], False, most))
    for function in module.definitions():
        substitute(function, addresses)
    return SharedMemory(end * is_static, end * (not is_static))


def _pass_launch_record(module: ll.Module) -> None:
    """Give every function the record as a first parameter, so that the primitives can read it."""
    defined = {function.symbol for function in module.definitions()}
    rewrite_module(module, "with", lambda f, x: prepend_argument(f, x, LAUNCH) if x.callee in defined else None)
    for function in module.definitions():
        prepend_parameter(function, LAUNCH)


def lower_for_nvptx(code: KernelCode, may_diverge: bool) -> SharedMemory:
    """Afterwards `@anyspv.kernel` is internal, and takes the launch record before its own parameters."""
    module = code.module
    module.header = []
    module.functions[KERNEL_SYMBOL].flags = ["internal"]
    name_lanes(module, may_diverge)
    rewrite_module(module, "scoped", _scope_atomics)
    _flatten_spaces(module)
    define_primitives(module, nvptx_primitives(code.uses.primitives))
    _pass_launch_record(module)
    return _place_locals(module)
