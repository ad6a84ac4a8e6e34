"""NVIDIA's assembler, and a stand-in that runs the code given to LLVM's PTX back end."""

import ctypes
import functools
import itertools
import subprocess
import sys
import threading

import llvmlite.binding as llvm
import pytest

from anyspv.adapters.base import Grid
from anyspv.adapters.cuda.launch import MAX_GRID, launches
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import zero
from anyspv.llvm.ir.parser import parse
from anyspv.llvm.ir.printer import module_text
from support.outside import missing

_I32 = ctypes.c_uint32
_SIMULATED = {"barrier": 1, "bar.warp.sync": 1, "vote.ballot.sync": 2, "shfl.sync.idx.i32": 4}
_GARBAGE = 0x7FC0DEAD


@functools.cache
def _find_ptxas():
    try:
        from cuda import pathfinder
    except ImportError:
        return None
    return pathfinder.find_nvidia_binary_utility("ptxas")


def ptxas(ptx, architecture, folder):
    command = [_find_ptxas() or missing("ptxas"), f"-arch={architecture}", "-o", folder / "out.cubin", "-"]
    done = subprocess.run(command, input=ptx, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


class _Thread(threading.Thread):
    """A CUDA thread. One runs at a time, until it needs the others."""

    def __init__(self, work, registers, stopped):
        super().__init__(daemon=True)
        self.work, self.registers, self.stopped = work, registers, stopped
        self.go, self.request, self.answer = threading.Semaphore(0), ("start",), None
        self.start()

    def run(self):
        self.go.acquire()
        self.work()
        self.request = None
        self.stopped.release()

    def ask(self, *request):
        self.request = request
        self.stopped.release()
        self.go.acquire()
        return self.answer

    def resume(self, answer):
        self.answer = answer
        self.go.release()
        self.stopped.acquire()


def _answers(warp):
    """By the PTX manual: an operation waits for each live lane of its mask, and other lanes' values are garbage."""
    live = {lane: thread.request for lane, thread in enumerate(warp) if thread.request}
    for lane, (name, *operands) in live.items():
        if name == "start":
            yield warp[lane], 0
        elif name != "barrier":
            mask = operands[0]
            assert mask >> lane & 1 and not mask >> len(warp), f"lane {lane} has the mask {mask:#x}"
            peers = {other: request for other, request in live.items() if mask >> other & 1}
            if any(request[:2] != (name, mask) for request in peers.values()):
                continue
            if name.startswith("shfl"):
                yield warp[lane], peers[operands[2] % 32][2] if operands[2] % 32 in peers else _GARBAGE
            else:
                yield warp[lane], sum((request[-1] & 1) << other for other, request in peers.items())


def _run_block(work, block, size):
    stopped, threads = threading.Semaphore(0), []
    for n, (z, y, x) in enumerate(itertools.product(*map(range, reversed(size)))):
        axes = {"tid": (x, y, z), "ntid": size, "ctaid": block}
        registers = {f"{name}.{axis}": values[d] for name, values in axes.items() for d, axis in enumerate("xyz")}
        threads.append(_Thread(work, registers | {"lanemask.lt": (1 << n % 32) - 1}, stopped))
    while live := [thread for thread in threads if thread.request]:
        due = [answer for at in range(0, len(threads), 32) for answer in _answers(threads[at : at + 32])]
        assert due or all(thread.request[0] == "barrier" for thread in live), "the block hangs"
        for thread, answer in due or [(thread, 0) for thread in live]:
            thread.resume(answer)


def _stand_in(name):
    if name.startswith("read.ptx.sreg."):
        register = name.removeprefix("read.ptx.sreg.")
        return ctypes.CFUNCTYPE(_I32)(lambda: threading.current_thread().registers[register])
    kind = next(kind for kind in _SIMULATED if name.startswith(kind))
    return ctypes.CFUNCTYPE(_I32, *[_I32] * _SIMULATED[kind])(lambda *x: threading.current_thread().ask(kind, *x))


def _for_this_processor(source):
    """The module with NVPTX's intrinsics as external functions, and `run(block)` to call the entry."""
    module = parse(source.text)
    for variable in [each for each in module.variables.values() if each.symbol == "@dynamic_shared"]:
        module.add(variable._replace(type="[262144 x i8]", flags=(), initializer=zero("[262144 x i8]")))
    f, entry = Builder(module), module.functions[f"@{source.details['entry']}"]
    block, arguments = f.register("ptr"), []
    for parameter, attributes, slot in zip(
        entry.parameters, entry.parameter_attributes, source.details["parameters"], strict=True
    ):
        address = f.offset(block, slot["offset"])
        arguments.append(address if '"nvvm.grid_constant"' in attributes else f.load(parameter.type, address, 1))
    entry.flags = entry.parameter_attributes = ()
    f.call("void", entry.symbol, arguments)
    f.ret()
    f.define("@run", "void", [block])
    names = [symbol.removeprefix("@llvm.nvvm.") for symbol in module.functions if symbol.startswith("@llvm.nvvm.")]
    text = module_text(module).replace("@llvm.nvvm.", "@nvvm.").replace("@__nv_", "@")  # libm has the same names
    return text, {name: _stand_in(name) for name in names}


def simulate(source, arguments, global_size, local_size, offset=(0, 0, 0), most=MAX_GRID):
    """Launch a `kernel_source` as the adapter would, on the argument block `arguments`, with a thread for each."""
    if sys.platform != "linux":
        pytest.skip("the stand-in for a GPU needs Linux")
    text, stand_ins = _for_this_processor(source)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name, function in stand_ins.items():
        llvm.add_symbol(f"nvvm.{name}", ctypes.cast(function, ctypes.c_void_p).value)
    features = llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_default_triple().create_target_machine(features=features, opt=0)
    with llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine) as engine:
        engine.finalize_object()
        run = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(engine.get_function_address("run"))
        (block, _), grid = source.layout.place_locals(arguments), Grid(3, global_size, local_size, offset)
        addresses = {"program_data": 0, "print_buffer": 0}
        for groups, threads, record in launches(source.layout, grid, local_size, addresses, most):
            assert all(count <= limit for count, limit in zip(groups, most, strict=True))
            for index in itertools.product(*map(range, groups)):
                _run_block(functools.partial(run, block + record), index, threads)
