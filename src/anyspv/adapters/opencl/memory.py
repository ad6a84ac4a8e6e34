"""Device memory: shared virtual memory where there is any, so that structs can hold pointers; else buffer objects."""

import ctypes
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import pyopencl as cl

from anyspv.adapters.base import Buffer, Span
from anyspv.adapters.opencl.driver import loader
from anyspv.errors import ArgumentError, UnsupportedError

_KERNEL_EXEC_INFO_SVM_PTRS = 0x11B6
_Window = ctypes.c_ubyte * (1 << 56)  # one type for every size, as ctypes keeps each array type that it makes


@dataclass(eq=False)
class Allocation:
    address: int
    nbytes: int
    handle: Any


class SharedVirtualMemory:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._live = queue, WeakSet[Allocation]()

    def allocate(self, nbytes: int) -> Buffer:
        # Given the queue, PyOpenCL frees it in order with the launches.
        svm = cl.SVMAllocation(self._queue.context, nbytes, 0, cl.svm_mem_flags.READ_WRITE, self._queue)
        self._live.add(made := Allocation(svm.svm_ptr, nbytes, svm))
        return made

    def argument(self, span: Span) -> Any:
        buffer, start, nbytes = span
        if nbytes == buffer.nbytes and isinstance(buffer, Allocation):
            return buffer.handle
        return cl.SVM(memoryview(_Window.from_address(buffer.address + start))[:nbytes])

    def write(self, span: Span, source: memoryview) -> None:
        cl.enqueue_copy(self._queue, self.argument(span), source)

    def read(self, span: Span, destination: memoryview) -> None:
        cl.enqueue_copy(self._queue, destination, self.argument(span))

    def buffer_object(self, span: Span) -> tuple[cl.Buffer, int]:
        """For the calls that take no SVM: a buffer in the same memory, and where the span starts in it."""
        whole = memoryview(_Window.from_address(span.buffer.address))[: span.buffer.nbytes]
        return cl.Buffer(self._queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=whole), span.start

    def reach(self, kernel: cl.Kernel, spans: list[Span], everything: bool) -> None:
        """Tell the driver of memory that the kernel gets at through a struct, or through any pointer that it loads."""
        buffers = [*(span.buffer for span in spans), *(self._live if everything else ())]
        if addresses := (ctypes.c_void_p * len(buffers))(*(buffer.address for buffer in buffers)):
            loader.clSetKernelExecInfo(kernel.int_ptr, _KERNEL_EXEC_INFO_SVM_PTRS, ctypes.sizeof(addresses), addresses)


class BufferObjects:
    """A kernel's view of these is the driver's secret, so their addresses are made up."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._next_address = queue, 1 << 32
        self._alignment = queue.device.mem_base_addr_align // 8

    def allocate(self, nbytes: int) -> Buffer:
        handle = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, nbytes)
        address, self._next_address = self._next_address, self._next_address + nbytes + 1
        return Allocation(address, nbytes, handle)

    def argument(self, span: Span) -> Any:
        if not span.start or not span.nbytes:
            return _handle(span)
        if span.start % self._alignment:
            cause = f"a slice starts at byte {span.start}, and this device needs a multiple of {self._alignment}"
            raise ArgumentError(cause, place=self._queue.device.name, remedy="pass the whole array and an index")
        return _handle(span).get_sub_region(span.start, span.nbytes)

    def write(self, span: Span, source: memoryview) -> None:
        cl.enqueue_copy(self._queue, _handle(span), source, dst_offset=span.start)

    def read(self, span: Span, destination: memoryview) -> None:
        cl.enqueue_copy(self._queue, destination, _handle(span), src_offset=span.start)

    def buffer_object(self, span: Span) -> tuple[cl.Buffer, int]:
        return _handle(span), span.start

    def reach(self, kernel: cl.Kernel, spans: list[Span], everything: bool) -> None:
        if not spans:
            return
        raise UnsupportedError(
            "a struct argument holds a pointer, and this device has no shared virtual memory",
            place=f"kernel {kernel.function_name}",
            remedy="pass the arrays as arguments, or use another device",
        )


def _handle(span: Span) -> Any:
    assert isinstance(span.buffer, Allocation)
    return span.buffer.handle


Memory = SharedVirtualMemory | BufferObjects
