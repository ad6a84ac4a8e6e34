"""Arrays that stay on a device."""

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from anyspv.adapters.base import Span
from anyspv.errors import ArgumentError, DeviceError
from anyspv.runtime import dlpack, memory

if TYPE_CHECKING:
    from anyspv.runtime.device import Device

Shape = SupportsIndex | Sequence[SupportsIndex]

MAX_BYTES = 1 << 56  # no processor addresses more
_CLEARING_STEP = 4 << 20


class DeviceArray:
    """A C-contiguous array in a device's memory. Get one from a Device's `asarray`, `empty` or `zeros`."""

    __slots__ = ("__weakref__", "_base", "address", "device", "dtype", "shape", "span")

    def __init__(
        self, device: "Device", span: Span, shape: tuple[int, ...], dtype: np.dtype[Any], base: object = None
    ) -> None:
        self.device, self.span, self.shape, self.dtype = device, span, shape, dtype
        self.address = span.buffer.address + span.start  # as a kernel sees it
        self._base = base  # keeps the whole array in the device's list of allocations

    @property
    def nbytes(self) -> int:
        return self.span.nbytes

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a device array of no dimensions")
        return self.shape[0]

    def to_numpy(self) -> NDArray[Any]:
        """A copy of the contents, once every earlier launch on the device has finished."""
        result = np.empty(self.shape, self.dtype)
        if self.nbytes:
            with self.device.lock:
                self.device.adapter.read(self.span, memory.memory_at(memory.address_of(result), self.nbytes))
        return result

    def __float__(self) -> float:
        return float(self.to_numpy())

    def __int__(self) -> int:
        return int(self.to_numpy())

    def _outline(self) -> NDArray[Any]:
        """Lets NumPy do the index arithmetic. Only on `cpu` can its data be touched."""
        layout = {"version": 3, "shape": self.shape, "typestr": f"|V{self.dtype.itemsize}"}
        return memory.outline(self, layout | {"data": (self.address, False)}).view(self.dtype)

    def _part(self, whole: NDArray[Any], part: NDArray[Any]) -> "DeviceArray":
        start = part.ctypes.data - whole.ctypes.data if part.size else 0
        span = Span(self.span.buffer, self.span.start + start, part.nbytes)
        return DeviceArray(self.device, span, part.shape, part.dtype, self if self._base is None else self._base)

    def __getitem__(self, index: Any) -> "DeviceArray":
        """A contiguous part, which shares this array's memory."""
        indices = index if isinstance(index, tuple) else (index,)
        remedy = "use integers, then at most one slice with a step of 1; or index the result of to_numpy()"
        if not all(entry is None or entry is ... or isinstance(entry, slice) or _is_index(entry) for entry in indices):
            raise ArgumentError(f"{index!r} does not select contiguous memory", place=repr(self), remedy=remedy)
        whole = self._outline()
        part = whole[indices if ... in indices else (*indices, ...)]  # the ellipsis makes even one element a view
        if not part.flags.c_contiguous:
            raise ArgumentError(f"{index!r} does not select contiguous memory", place=repr(self), remedy=remedy)
        return self._part(whole, part)

    def __setitem__(self, index: Any, values: Any) -> None:
        """Copy values, which NumPy broadcasts, into a contiguous part."""
        part = self[index]
        staged = np.empty(part.shape, part.dtype)
        staged[...] = values
        _write(part, staged)

    def reshape(self, *shape: Any) -> "DeviceArray":
        """The same memory in another shape."""
        whole = self._outline()
        return self._part(whole, whole.reshape(*shape))

    def view(self, dtype: DTypeLike) -> "DeviceArray":
        """The same memory as elements of another type."""
        whole = self._outline()
        return self._part(whole, whole.view(plain_dtype(dtype, "view")))

    def _exported(self, copy: bool | None, refusal: type[Exception]) -> NDArray[Any]:
        if self.device.is_host and not copy:
            return self._outline()
        if copy is False:
            raise refusal(f"an array on {self.device.name} cannot be read without a copy")
        return self.to_numpy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """A view on `cpu`, and a copy from any other device."""
        return np.asarray(self._exported(copy, ValueError), dtype, copy=False if copy is False else None)

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        """Shares its memory on `cpu` and `cuda`. From any other device it gives a copy on the host."""
        home = self.__dlpack_device__()
        if home[0] != dlpack.CUDA or tuple(dl_device or home) != home:
            return self._exported(copy, BufferError).__dlpack__(max_version=max_version, dl_device=dl_device)
        array = upload(self.device, self.to_numpy()) if copy else self
        array.reshape(-1)[:1].to_numpy()  # a read waits for every launch, so any stream may use the array
        return dlpack.relabelled(array._outline().__dlpack__(max_version=max_version), home)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (dlpack.CUDA, self.device.index) if self.device.kind == "cuda" else (dlpack.CPU, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return upload, (self.device, self.to_numpy())

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype}{list(self.shape)} on {self.device.name}>"


def _is_index(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def plain_dtype(dtype: DTypeLike, place: str) -> np.dtype[Any]:
    """The dtype, if a kernel can make sense of its bytes."""
    try:
        result = np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise ArgumentError(str(error), place=place, remedy="give a NumPy dtype, such as numpy.float32") from None
    if result.hasobject or not result.itemsize:
        raise ArgumentError(f"dtype {result} is not plain data", place=place, remedy="use numbers, or records of them")
    if not result.isnative:
        remedy = "convert it with array.astype(array.dtype.newbyteorder('='))"
        raise ArgumentError(f"dtype {result} is not in this machine's byte order", place=place, remedy=remedy)
    return result


def allocate(device: "Device", shape: Any, dtype: DTypeLike) -> DeviceArray:
    place = f"array on {device.name}"
    element = plain_dtype(dtype, place)
    try:
        extents = tuple(map(operator.index, shape if np.iterable(shape) else (shape,))) + element.shape
    except TypeError:
        extents = (-1,)
    if any(extent < 0 for extent in extents):
        raise ArgumentError(f"{shape!r} is not a shape", place=place, remedy="give whole numbers of at least 0")
    nbytes = math.prod(extents) * element.base.itemsize
    if nbytes > MAX_BYTES:
        raise DeviceError("the array is larger than any memory", place=place, remedy="work on the data in parts")
    with device.lock:
        buffer = device.adapter.allocate(max(nbytes, 1))
        array = device.allocations[buffer.address] = DeviceArray(device, Span(buffer, 0, nbytes), extents, element.base)
    return array


def _write(array: DeviceArray, contiguous: NDArray[Any]) -> None:
    if array.nbytes:
        with array.device.lock:
            array.device.adapter.write(array.span, memory.memory_at(memory.address_of(contiguous), array.nbytes))


def upload(device: "Device", data: Any, dtype: DTypeLike | None = None) -> DeviceArray:
    if isinstance(data, DeviceArray) and data.device is device and (dtype is None or data.dtype == dtype):
        return data
    try:
        exported = None if isinstance(data, DeviceArray) else memory.host_view(data)
        source = np.asarray(data if exported is None else exported, dtype, order="C")
    except (*memory.REFUSALS, OverflowError) as error:
        raise ArgumentError(str(error), place="asarray", remedy="give a NumPy array") from error
    source = source.astype(source.dtype.newbyteorder("=") if not source.dtype.isnative else source.dtype, copy=False)
    array = allocate(device, source.shape, source.dtype)
    _write(array, source)
    return array


def cleared(array: DeviceArray) -> DeviceArray:
    buffer, start, nbytes = array.span
    zeros = memoryview(bytearray(min(nbytes, _CLEARING_STEP)))
    with array.device.lock:
        for at in range(0, nbytes, _CLEARING_STEP):
            step = zeros[: nbytes - at]
            array.device.adapter.write(Span(buffer, start + at, len(step)), step)
    return array


def span_at(device: "Device", address: int) -> Span | None:
    """From an address to the end of the live device array that holds it."""
    with device.lock:
        for start, array in device.allocations.items():
            if start <= address <= start + array.nbytes:
                return Span(array.span.buffer, address - start, start + array.nbytes - address)
    return None
