"""What arguments are taken and refused. The checks are the same for every device, so these use `cpu`."""

import array
import ctypes
import math
from functools import cache

import numpy as np
import pytest
from support.examples import example
from support.kernels import kernel

import anyspv
from anyspv.runtime import dlpack

STRUCTS = """
    %tail = OpTypeStruct %int %char
    %record = OpTypeStruct %char %long %tail %array3_short
    %packed = OpTypeStruct %char %int
"""
TAIL = np.dtype([("count", "i4"), ("flag", "i1")], align=True)
RECORD = np.dtype([("tag", "i1"), ("big", "i8"), ("tail", TAIL), ("few", "i2", 3)], align=True)


@cache
def storing(type_name):
    """A kernel that stores its second argument through its first."""
    module = kernel(
        "OpStore %out %value",
        f"global_{type_name} out, {type_name} value",
        declarations=STRUCTS,
        annotations="OpDecorate %packed CPacked",
    )
    return anyspv.build(module)["main"]


def received(type_name, value):
    """The value's bytes as the kernel sees them, by the fast path for device arrays and by the general way."""
    store = storing(type_name)
    out, on_device = np.zeros(store.signature.parameters[1].size, np.uint8), store.device.zeros(64, np.uint8)
    store(out, value, global_size=1)
    store(on_device, value, global_size=1)
    assert on_device[: len(out)].to_numpy().tobytes() == out.tobytes()
    return out


@pytest.mark.parametrize(
    ("type_name", "value", "expected"),
    [
        pytest.param("char", -128, np.int8(-128), id="least"),
        pytest.param("char", 255, np.uint8(255), id="unsigned-range"),
        pytest.param("short", np.int64(-300), np.int16(-300), id="wider-numpy-integer"),
        pytest.param("int", True, np.int32(1), id="bool"),
        pytest.param("int", np.array(7), np.int32(7), id="no-dimensions"),
        pytest.param("long", 2**64 - 1, np.int64(-1), id="greatest"),
        pytest.param("half", 65519.0, np.float16(65504), id="rounds-down-to-greatest"),
        pytest.param("float", 3, np.float32(3), id="integer-for-float"),
        pytest.param("float", -math.inf, np.float32(-math.inf), id="infinity"),
        pytest.param("float", math.nan, np.float32(math.nan), id="nan"),
        pytest.param("float", -0.0, np.float32(-0.0), id="negative-zero"),
        pytest.param("double", np.float16(1.5), np.float64(1.5), id="narrower-numpy-float"),
        pytest.param("short2", [1, 65535], np.int16([1, -1]), id="list"),
        pytest.param("float3", np.arange(3.0), np.float32([0, 1, 2]), id="three-lanes"),
        pytest.param("float3", np.array((1, 2, 3, 0), "f4,f4,f4,f4")[()], np.float32([1, 2, 3]), id="record-of-four"),
        pytest.param("packed", (1, -2), np.array((1, -2), "i1,i4"), id="packed"),
        pytest.param("array3_short", range(3), np.int16([0, 1, 2]), id="array"),
    ],
)
def test_value_arrives(type_name, value, expected):
    assert received(type_name, value)[: expected.nbytes].tobytes() == expected.tobytes()


@pytest.mark.parametrize("form", ["tuple", "record", "array-of-one", "signature-dtype"])
def test_padded_struct_arrives(form):
    members = (3, 1 << 40, (11, -2), (1, 2, 3))
    value = {
        "tuple": members,
        "record": np.array(members, RECORD)[()],
        "array-of-one": np.array([members], RECORD),
        "signature-dtype": np.array(members, storing("record").signature.parameters[1].dtype),
    }[form]
    assert received("record", value).view(RECORD) == np.array(members, RECORD)


@pytest.mark.parametrize(
    ("type_name", "value", "message"),
    [
        pytest.param("char", 256, "from -128 to 255", id="too-great"),
        pytest.param("char", -129, "from -128 to 255", id="too-small"),
        pytest.param("long", 10**5000, "integer of 16610 bits", id="too-long-to-print"),
        pytest.param("int", 2.0, "takes an integer", id="float-for-integer"),
        pytest.param("int", "2", "takes an integer", id="text"),
        pytest.param("int", None, "takes an integer", id="none"),
        pytest.param("int", np.zeros(2, np.int32), r"array of int32\[2\]", id="array"),
        pytest.param("half", 65520.0, "too large for half", id="rounds-to-infinity"),
        pytest.param("float", 1e39, "too large for float", id="float-overflow"),
        pytest.param("double", 10**400, "too large for double", id="double-overflow"),
        pytest.param("float", 1j, "real number", id="complex"),
        pytest.param("float3", (1, 2), "3 parts, and got 2", id="short-vector"),
        pytest.param("float3", 1.0, "takes a float3", id="scalar-for-vector"),
        pytest.param("float3", np.zeros((), "f4,f4,f4"), "16 bytes, and the record has 12", id="record-of-three"),
        pytest.param("record", (1, 2, (3, 300), (1, 2, 3)), r"value\[2\]\[1\]", id="nested-member"),
        pytest.param("record", np.zeros((), "i1,i8,i8,3i2"), "align=True", id="unpadded-record"),
        pytest.param("packed", np.zeros((), "i1,>i4"), "byte order", id="swapped-record"),
    ],
)
def test_value_is_refused(type_name, value, message):
    store = storing(type_name)
    for out in np.zeros(64, np.uint8), store.device.zeros(64, np.uint8):
        with pytest.raises(anyspv.ArgumentError, match=message) as caught:
            store(out, value, global_size=1)
        assert "value" in caught.value.place


class Exporter:
    """Has nothing but DLPack."""

    def __init__(self, data):
        self.__dlpack__, self.__dlpack_device__ = data.__dlpack__, data.__dlpack_device__


class OldExporter(Exporter):
    def __init__(self, data):
        super().__init__(data)
        self.__dlpack__ = lambda stream=None: data.__dlpack__()


class GpuExporter:
    def __dlpack_device__(self):
        return dlpack.CUDA, 0


def read_only(data):
    data.flags.writeable = False
    return data


def floats(count=4):
    return np.ones(count, np.float32)


@pytest.mark.parametrize(
    "wrap",
    [
        pytest.param(lambda y: y.reshape(2, 2), id="two-dimensions"),
        pytest.param(lambda y: y.view(np.uint8), id="byte-view"),
        pytest.param(lambda y: y.view(np.complex64), id="complex"),
        pytest.param(lambda y: y.view("f4,f4"), id="records"),
        pytest.param(lambda y: y.view(np.recarray), id="subclass"),
        pytest.param(memoryview, id="memoryview"),
        pytest.param((ctypes.c_float * 4).from_buffer, id="ctypes"),
        pytest.param(Exporter, id="dlpack"),
        pytest.param(OldExporter, id="dlpack-before-1.0"),
    ],
)
def test_buffer_is_updated_in_place(wrap):
    y = floats()
    example("saxpy")(wrap(y), array.array("f", range(4)), 2, 4, global_size=4)
    assert y.tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        pytest.param(np.ones(4), "points to float, and the array holds float64", id="doubles"),
        pytest.param(np.ones(4, np.int32), "holds int32", id="integers"),
        pytest.param(np.ones(4, ">f4"), "byte order", id="swapped"),
        pytest.param(np.ones(4, object), "not plain data", id="objects"),
        pytest.param(floats(8)[::2], "not C-contiguous", id="strided"),
        pytest.param(floats().reshape(2, 2).T, "not C-contiguous", id="transposed"),
        pytest.param(Exporter(floats(8)[::2]), "not C-contiguous", id="strided-dlpack"),
        pytest.param(read_only(floats()), "read-only", id="read-only"),
        pytest.param(Exporter(read_only(floats())), "read-only", id="read-only-dlpack"),
        pytest.param(bytes(16), "read-only", id="bytes"),
        pytest.param(GpuExporter(), "another device's memory", id="gpu-tensor"),
        pytest.param([1.0] * 4, "takes an array", id="list"),
        pytest.param(np.float32(1), "takes an array", id="number"),
        pytest.param(anyspv.Local("f4", 4), "takes an array", id="local"),
    ],
)
def test_buffer_is_refused(y, message):
    with pytest.raises(anyspv.ArgumentError, match=message) as caught:
        example("saxpy")(y, floats(), 2, 4, global_size=4)
    assert caught.value.place == "kernel saxpy, argument 0 (global float* y)"


def test_read_only_input_is_taken_without_a_decoration():
    copy = kernel("%v = OpLoad %int %source\nOpStore %out %v", "global_int out, global_int source")
    out = np.zeros(1, np.int32)
    anyspv.build(copy)["main"](out, read_only(np.int32([7])), global_size=1)
    assert out == 7


@pytest.mark.parametrize(
    ("parameter", "body"),
    [
        pytest.param("global_array4_char", "%p = OpBitcast %global_int %out\nOpStore %p %int_0x3f800000", id="bytes"),
        pytest.param("global_long", "%p = OpBitcast %global_float %out\nOpStore %p %float_1", id="cast"),
        pytest.param("global_int", "%old = OpAtomicExchange %int %out %int_1 %int_0 %int_0x3f800000", id="bit-swap"),
    ],
)
def test_ambiguous_pointee_takes_floats(parameter, body):
    out = np.zeros(1, np.float32)
    anyspv.build(kernel(body, f"{parameter} out"))["main"](out, global_size=1)
    assert out == 1


def test_arguments_by_name():
    y = floats()
    example("saxpy")(y, n=3, a=2, x=floats(), global_size=4)
    assert y.tolist() == [3, 3, 3, 1]


@pytest.mark.parametrize(
    ("rest", "named", "message"),
    [
        pytest.param((2,), {}, "takes 4 arguments, and got 3; missing: n", id="too-few"),
        pytest.param((2, 4, 5), {}, "takes 4 arguments, and got 5", id="too-many"),
        pytest.param((2,), {"a": 2}, "a is given twice", id="twice"),
        pytest.param((2, 4), {"local": 2}, "no parameter called 'local'", id="unknown"),
    ],
)
def test_wrong_count_runs_nothing(rest, named, message):
    y = floats()
    with pytest.raises(anyspv.ArgumentError, match=message):
        example("saxpy")(y, floats(), *rest, **named, global_size=4)
    assert (y == 1).all()


@pytest.mark.parametrize(
    ("scratch", "message"),
    [
        pytest.param(lambda: np.zeros(4, np.int32), "takes local memory", id="array"),
        pytest.param(lambda: anyspv.Local(np.int32, 1 << 40), "local arguments need more", id="too-large"),
        pytest.param(lambda: anyspv.Local(np.int32, 0), "not a count", id="empty"),
        pytest.param(lambda: anyspv.Local("nonsense", 4), "not understood", id="no-dtype"),
    ],
)
def test_local_is_refused(scratch, message):
    with pytest.raises(anyspv.ArgumentError, match=message):
        example("group_sums")(np.zeros(1, np.int32), np.zeros(4, np.int32), scratch(), global_size=4)


@pytest.mark.parametrize(
    ("pointer", "message"),
    [pytest.param(floats(), "takes a device array", id="numpy"), pytest.param(64, "no live array", id="stray-address")],
)
def test_pointer_member_is_refused(pointer, message):
    with pytest.raises(anyspv.ArgumentError, match=message):
        example("particles")((1, (0, 0), pointer, None), global_size=1)
