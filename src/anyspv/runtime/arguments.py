"""Check a launch's arguments against the kernel's signature, and pack them into an argument block."""

import operator
import struct
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from anyspv.adapters.base import Arguments, Buffer, Span
from anyspv.errors import ArgumentError, UnsupportedError
from anyspv.runtime import images, memory, pointers, tensors, values
from anyspv.runtime.arrays import DeviceArray, plain_dtype, span_at
from anyspv.runtime.device import Device
from anyspv.runtime.fast_path import fast_path_for
from anyspv.runtime.image_uses import texels_of_images
from anyspv.runtime.mappings import HostArray
from anyspv.runtime.values import Misfit, described
from anyspv.spirv.images import DESCRIPTOR, WORD_BYTES, Descriptor
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Parameter, Signature

MAX_ARGUMENT_BYTES = 1 << 20
MAX_LOCAL_BYTES = 1 << 32

_CUDA_ALIGNMENT = 256  # of every allocation
_ANY_ARRAY = "pass a NumPy array, a device array, an object with DLPack or the buffer protocol, or None"


@dataclass(frozen=True, init=False, repr=False)
class Local:
    """An argument for a local pointer: `count` elements that the work-items of each work-group share."""

    dtype: np.dtype[Any]
    count: int
    nbytes: int

    def __init__(self, dtype: DTypeLike, count: int) -> None:
        element = plain_dtype(dtype, "Local")
        if not isinstance(count, int | np.integer) or count < 1:
            cause = f"{described(count)} is not a count of elements"
            raise ArgumentError(cause, place="Local", remedy="give a whole number of at least 1")
        count = operator.index(count)
        vars(self).update(dtype=element, count=count, nbytes=element.itemsize * count)

    def __repr__(self) -> str:
        return f"Local({self.dtype}, {self.count})"


class Borrower(Protocol):
    """The adapter of a device on which other libraries keep arrays."""

    def borrow(self, owner: object, address: int, nbytes: int, stream: int) -> Buffer: ...


class Bound:
    """One launch's arguments. `fields` has an entry for each parameter, 0 so far for a host array; then descriptors."""

    __slots__ = ("borrows", "descriptors", "fields", "hosts", "local_bytes", "spans")

    def __init__(self) -> None:
        self.fields: list[Any] = []
        self.descriptors: list[bytes] = []
        self.spans: dict[int, Span] = {}
        self.hosts: list[HostArray] = []
        self.local_bytes = 0
        self.borrows = False  # whether any array is the caller's, who may read it as soon as the launch returns


Converter = Callable[[Any, Bound], Any]


def in_order(signature: Signature, arguments: Sequence[Any], named: dict[str, Any]) -> tuple[Any, ...]:
    """One argument for each parameter."""
    names = [parameter.name for parameter in signature.parameters]
    rest = names[len(arguments) :]
    if stray := next((name for name in named if name not in rest), None):
        cause = f"{stray} is given twice" if stray in names else f"it has no parameter called {stray!r}"
    elif len(arguments) > len(names):
        cause = f"it takes {len(names)} arguments, and got {len(arguments)}"
    elif missing := [name for name in rest if name not in named]:
        cause = f"it takes {len(names)} arguments, and got {len(names) - len(missing)}; missing: {', '.join(missing)}"
    elif len(set(rest)) < len(rest):
        cause = "several of its parameters have the same name, so they must be given in order"
    else:
        return (*arguments, *(named[name] for name in rest))
    raise ArgumentError(cause, place=f"kernel {signature.name}", remedy=f"call it as {signature}")


class Binder:
    """Does once for a kernel whatever need not be done at each launch."""

    def __init__(
        self, module: Module, signature: Signature, device: Device, written: Callable[[], Container[int]]
    ) -> None:
        """`written` gives the offsets of the pointers that the kernel writes through. It is slow, and seldom needed."""
        self._module, self._signature, self._device, self._written = module, signature, device, written
        limit = device.environment.limits.argument_bytes or MAX_ARGUMENT_BYTES
        if sum(parameter.size for parameter in signature.parameters) > limit:
            cause = f"its arguments take more than the {limit} bytes that {device.name} allows"
            raise UnsupportedError(cause, place=f"kernel {signature.name}", remedy="pass large structs in a buffer")
        self._local_limit = device.environment.limits.local_memory_bytes or MAX_LOCAL_BYTES
        self._accepted: list[set[np.dtype[Any]]] = [set() for _ in signature.parameters]
        self._texels = texels_of_images(module, signature) if signature.images else {}
        self._descriptor_offsets = signature.descriptor_offsets
        self._converters = [self._converter(parameter) for parameter in signature.parameters]
        self._alignments = [
            (parameter, parameter.type.pointee.alignment)
            for parameter in signature.parameters
            if parameter.kind == "buffer" and parameter.type.pointee
        ]
        layout, end = "=", 0
        for parameter in signature.parameters:
            code = f"{parameter.size}s" if parameter.kind == "struct" else values.format_of(parameter.type)
            layout += f"{parameter.offset - end}x{code}"
            end = parameter.offset + parameter.size
        for offset in self._descriptor_offsets.values():
            layout += f"{offset - end}x{DESCRIPTOR.size}s"
            end = offset + DESCRIPTOR.size
        self.pack = struct.Struct(layout).pack
        scope = {"pack": self.pack, "device": device, "DeviceArray": DeviceArray, "Local": Local}
        self.fast_path = fast_path_for(signature, self._local_limit, scope | {"accepted": self._accepted})

    def bind(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> Bound:
        """The caller holds the device's lock."""
        if named or len(arguments) != len(self._converters):
            arguments = in_order(self._signature, arguments, named)
        bound = Bound()
        fields = bound.fields
        try:
            for convert, argument in zip(self._converters, arguments):  # noqa: B905, as the keyword is slow
                fields.append(convert(argument, bound))
        except Misfit as misfit:
            raise misfit.at(self._signature, self._signature.parameters[len(fields)]) from None
        fields += bound.descriptors
        return bound

    def _converter(self, parameter: Parameter) -> Converter:
        match parameter.kind:
            case "scalar":
                return values.number_checker(parameter.type)
            case "vector" | "struct":
                return self._aggregate(parameter)
            case "buffer":
                return self._buffer(parameter)
            case "local":
                return self._local
            case "image":
                return self._image(parameter)
            case "sampler":
                return images.sampler_bits
        raise self._module.error(
            UnsupportedError,
            self._module.definitions[parameter.id],
            f"parameter {parameter.name} of {self._signature.name} is a {parameter.type}, which no argument can supply",
            "pass the data in a buffer",
        )

    def _local(self, value: Any, bound: Bound) -> int:
        if not isinstance(value, Local):
            raise Misfit(f"it takes local memory, and got {described(value)}", "pass anyspv.Local(dtype, count)")
        bound.local_bytes += value.nbytes
        if bound.local_bytes > self._local_limit:
            cause = f"the local arguments need more than the {self._local_limit} bytes that {self._device.name} has"
            raise Misfit(cause, "use smaller work-groups or tiles")
        return value.nbytes

    def _elsewhere(self, array: DeviceArray) -> Misfit:
        cause = f"the array is on {array.device.name}, and the kernel on {self._device.name}"
        return Misfit(cause, "copy it with kernel.device.asarray(array)")

    def _aggregate(self, parameter: Parameter) -> Converter:
        write = values.writer_for(parameter.type)

        def convert(value: Any, bound: Bound) -> bytearray:
            def on_pointer(at: int, member: Any) -> int:
                span = self._member_span(member)
                if span is None:
                    return 0
                bound.spans[parameter.offset + at] = span
                return span.buffer.address + span.start

            block = bytearray(parameter.size)
            write(block, 0, value, on_pointer)
            return block

        return convert

    def _member_span(self, member: Any) -> Span | None:
        if isinstance(member, DeviceArray):
            if member.device is not self._device:
                raise self._elsewhere(member)
            return member.span
        is_address = isinstance(member, int | np.integer)
        if member is None or (is_address and not member):
            return None
        if not is_address:
            cause = f"a pointer member takes a device array or None, and got {described(member)}"
            raise Misfit(cause, "copy the data with device.asarray(array)")
        if (span := span_at(self._device, int(member))) is None:
            cause = f"a pointer member holds {int(member):#x}, which is in no live array on {self._device.name}"
            raise Misfit(cause, "store a device array's .address, and keep that array")
        return span

    def _borrowed(self, parameter: Parameter, outline: NDArray[Any], stream: int, bound: Bound) -> int:
        address = memory.address_of(outline)
        lead = address % _CUDA_ALIGNMENT  # so that the span's start shows how the array is aligned
        buffer = cast(Borrower, self._device.adapter).borrow(outline, address - lead, lead + outline.nbytes, stream)
        bound.spans[parameter.offset] = Span(buffer, lead, outline.nbytes)
        return address

    def check_alignment(self, arguments: Arguments) -> None:
        """Drivers assume that a pointer is aligned to its type, and a slice or an overlapping array may not be."""
        (block, spans), alignments = arguments, self._alignments
        for index, offset in self._descriptor_offsets.items():
            texel_bytes = Descriptor(*DESCRIPTOR.unpack_from(block, offset)).texel_bytes
            alignments = [*alignments, (self._signature.parameters[index], min(texel_bytes, WORD_BYTES))]
        for parameter, alignment in alignments:
            if parameter.offset in spans and spans[parameter.offset].start % alignment:
                cause = f"it starts within another array, at an offset that is no multiple of {alignment} bytes"
                raise Misfit(cause, "start it at such a multiple, or pass a copy").at(self._signature, parameter)

    def _buffer(self, parameter: Parameter) -> Converter:
        device, offset = self._device, parameter.offset
        may_write = not pointers.declared_read_only(self._module, parameter)
        accepted = self._accepted[parameter.index]

        def accept(dtype: np.dtype[Any]) -> None:
            try:
                plain_dtype(dtype, "")
            except ArgumentError as error:
                raise Misfit(error.cause, error.remedy) from None
            if pointers.contradicts(self._module, self._signature, parameter, dtype):
                remedy = "convert it with astype(), or pass array.view(numpy.uint8) if the bytes are what you mean"
                raise Misfit(f"it points to {parameter.type.pointee}, and the array holds {dtype}", remedy)
            accepted.add(dtype)

        def convert(value: Any, bound: Bound) -> int:
            if type(value) is DeviceArray:
                if value.device is not device:
                    raise self._elsewhere(value)
                if value.dtype not in accepted:
                    accept(value.dtype)
                bound.spans[offset] = value.span
                return value.address
            if value is None:
                return 0
            array, stream, writes = value, None, may_write
            if type(value) is not np.ndarray:
                if tensors.is_tensor(value):
                    writes = may_write and self._may_change(value, parameter)
                    if (model := tensors.plain_model(value)) is not None:
                        if model.dtype not in accepted:
                            accept(model.dtype)
                        bound.hosts.append(HostArray(parameter, value.data_ptr(), value.nbytes, writes, model))
                        bound.borrows = True
                        return 0
                array, stream = _view(value, device)
            if array.dtype not in accepted:
                accept(array.dtype)
            return self._lend(parameter, value, array, stream, writes, bound)

        return convert

    def _may_change(self, tensor: Any, parameter: Parameter) -> bool:
        """Autograd would not see the change."""
        if not tensor.requires_grad:
            return True
        if not (parameter.image or parameter.offset in self._written()):
            return False
        if tensors.records_gradients():
            remedy = "launch under torch.no_grad() or in a torch.autograd.Function, or pass tensor.detach()"
            raise Misfit("the tensor requires grad, and the kernel may write to it", remedy)
        tensors.mark_changed(tensor)
        return True

    def _image(self, parameter: Parameter) -> Converter:
        assert parameter.image
        may_write = parameter.image.access != "read_only"
        describe = lru_cache(maxsize=16)(partial(images.describe, parameter.image, self._texels[parameter.index]))
        remedy = f"pass an array of {images.shapes_of(parameter.image)}"

        def convert(value: Any, bound: Bound) -> int:
            given = value if isinstance(value, images.Image) else images.Image(value)
            array, stream = given.array, None
            if type(array) not in (DeviceArray, np.ndarray):
                if may_write and tensors.is_tensor(array):
                    self._may_change(array, parameter)
                array, stream = _view(array, self._device, remedy)
            bound.descriptors.append(DESCRIPTOR.pack(*describe(array.shape, array.dtype, given.order, given.type)))
            if type(array) is not DeviceArray:
                return self._lend(parameter, given.array, array, stream, may_write, bound)
            if array.device is not self._device:
                raise self._elsewhere(array)
            bound.spans[parameter.offset] = array.span
            return array.address

        return convert

    def _lend(
        self,
        parameter: Parameter,
        given: object,
        array: NDArray[Any],
        stream: int | None,
        may_write: bool,
        bound: Bound,
    ) -> int:
        """Note one of the caller's arrays. Returns its address on the device, if that is known yet."""
        flags = array.flags
        if not flags.c_contiguous:
            raise _not_contiguous(array, tensors.is_tensor(given))
        if may_write and not flags.writeable and (parameter.image or parameter.offset in self._written()):
            raise Misfit("the array is read-only, and the kernel may write to it", "pass a copy")
        bound.borrows = True
        if stream is not None:
            return self._borrowed(parameter, array, stream, bound)
        written = may_write and flags.writeable
        bound.hosts.append(HostArray(parameter, memory.address_of(array), array.nbytes, written, array))
        return 0


def _not_contiguous(array: NDArray[Any], is_tensor: bool) -> Misfit:
    """A dense array in another order would run, but only its owner knows which order the kernel expects."""
    copy = "tensor.contiguous()" if is_tensor else "numpy.ascontiguousarray(array)"
    remedy = f"pass {copy}, and copy the result back if the kernel writes it"
    order = tuple(sorted(range(array.ndim), key=lambda axis: -array.strides[axis]))
    if not array.transpose(order).flags.c_contiguous:
        return Misfit("the array is not C-contiguous", remedy)
    view = f"tensor.permute{order}" if is_tensor else f"array.transpose{order}"
    if array.flags.f_contiguous and (array.ndim == 2 or not is_tensor):
        view, order = "tensor.T" if is_tensor else "array.T", tuple(reversed(range(array.ndim)))
    shape = array.transpose(order).shape
    remedy = (
        f"if the kernel expects that order, pass {view}, which is the same memory with shape {shape}; else {remedy}"
    )
    return Misfit("the array is not C-contiguous: it is dense, with its axes in another order", remedy)


def _view(value: Any, device: Device, remedy: str = _ANY_ARRAY) -> tuple[NDArray[Any], int | None]:
    """Another library's array as NumPy sees it, with its stream if it is on this GPU and not on the host."""
    exporter = value.detach() if tensors.is_tensor(value) else value
    try:
        if exporter is not value and exporter.is_neg():  # DLPack would drop the sign
            raise BufferError("it is a negated view; call resolve_neg()")
        if device.kind == "cuda" and (found := memory.cuda_outline(exporter)):
            return found
        array = memory.host_view(exporter)
    except memory.REFUSALS as error:
        raise Misfit(f"the {type(value).__name__} does not share its memory: {error}", remedy) from None
    if array is None:
        raise Misfit(f"it takes an array, and got {described(value)}", remedy)
    return array, None
