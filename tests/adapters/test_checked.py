"""Checked launches: what a fault says, what is no fault, and how an endless kernel ends."""

import os
import runpy
import signal
import threading

import numpy as np
import pytest
from support.cli import run_cli
from support.kernels import kernel
from support.outside import YARDSTICK, compile_opencl

import anyspv

EDGES = YARDSTICK / "edges"
SAXPY = YARDSTICK / "kernels/saxpy.spv"
SPIN = """OpBranch %loop
          %loop = OpLabel
          {}
          %again = OpINotEqual %bool %n %int_0
          OpBranchConditional %again %loop %end
          %end = OpLabel"""


def checked(module, **options):
    (only,) = anyspv.build(module, checked=True, **options).values()
    return only


def test_the_first_faulty_work_group_is_named():
    saxpy, y = checked(SAXPY), np.zeros(70_001, np.float32)

    with pytest.raises(anyspv.KernelFault, match=r"kernel saxpy, work-item 70001 \(local id 49 in work-group 1093"):
        saxpy(y, y.copy(), 1.0, 1 << 20, global_size=1 << 20, local_size=64)


def test_ids_count_offsets_dimensions_and_a_short_last_group():
    divide = checked(
        kernel("%sum = OpIAdd %long %gid %gid_y\n%by = OpISub %long %sum %long_40\n%x = OpUDiv %long %gid %by")
    )

    with pytest.raises(anyspv.KernelFault, match=r"work-item \(16, 24\) \(local id \(2, 1\) in work-group \(1, 1\)\)"):
        divide(global_size=(7, 5), local_size=(4, 3), global_offset=(10, 20))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_source_line_is_named(level):
    source = """#line 1 "stray.cl"
        kernel void stray(global int *out, int n) {
            int own[4] = {1, 2, 3, n};
            out[0] = own[n];
        }"""
    stray = checked(compile_opencl(source, "-g", level))

    with pytest.raises(anyspv.KernelFault, match=r"(?s)stray\.cl:3:\d+.*offset 16 of the private variable"):
        stray(np.zeros(1, np.int32), 4, global_size=1)


@pytest.mark.parametrize(
    ("padding", "name"), [(1, r"what byte 8 of argument 0 \(view\) points"), (200, "a device array")]
)
def test_a_pointer_member_is_held_to_its_array(padding, name):
    module = kernel(
        "%p = OpCompositeExtract %global_int %view 1\n%at = OpPtrAccessChain %global_int %p %gid\nOpStore %at %int_1",
        "record view",
        declarations=f"%record = OpTypeStruct %array{padding}_long %global_int",
    )
    fill, array = checked(module), anyspv.device("cpu").zeros(4, np.int32)

    fill(([0] * padding, array), global_size=4)

    assert array.to_numpy().tolist() == [1] * 4
    with pytest.raises(anyspv.KernelFault, match=f"offset 16 of {name}"):
        fill(([0] * padding, array), global_size=5)


def test_a_pointer_found_in_a_buffer_may_lead_to_any_live_device_array():
    module = kernel(
        "%p = OpLoad %global_int %table\n%at = OpPtrAccessChain %global_int %p %n\nOpStore %at %int_1",
        "global_global_int table, long n",
    )
    follow, array = checked(module), anyspv.device("cpu").zeros(4, np.int32)
    just_past = np.array([array.address + 16], np.uint64)

    follow(just_past, -1, global_size=1)

    assert array.to_numpy().tolist() == [0, 0, 0, 1]
    with pytest.raises(anyspv.KernelFault, match="offset 16 of a device array"):
        follow(just_past, 0, global_size=1)
    del array
    with pytest.raises(anyspv.KernelFault, match="in no argument, device array or variable"):
        follow(just_past, -1, global_size=1)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_correct_uses_of_local_memory_are_no_fault(level):
    source = """
        typedef struct { char tag; int value; } padded;
        kernel void fine(global int *out, global const int *in) {
            local padded records[8];
            local int4 lanes[8], pairs[8];
            local int copied[8], count;
            int i = get_local_id(0), other = 7 - i;
            if (i == 0) count = 0;
            records[i].tag = 1, records[i].value = i;
            lanes[i].y = 4 * i;
            pairs[i].xz = (int2)(0, 6 * i);
            event_t done = async_work_group_copy(copied, in, 8, 0);
            wait_group_events(1, &done);
            barrier(CLK_LOCAL_MEM_FENCE);
            padded whole = records[other];
            atomic_inc(&count);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = whole.value + lanes[other].y + pairs[other].z + copied[other] + count;
        }"""
    out = np.zeros(8, np.int32)

    checked(compile_opencl(source, level))(out, np.arange(8, dtype=np.int32) * 100, global_size=8, local_size=8)

    assert out.tolist() == [111 * other + 8 for other in reversed(range(8))]


@pytest.mark.parametrize("name", sorted(path.stem for path in EDGES.glob("kernels/*.cl")))
def test_the_edge_cases_are_right_and_raise_no_fault(name, monkeypatch):
    monkeypatch.syspath_prepend(YARDSTICK)
    case = runpy.run_path(EDGES / "cases.py")[name](np.random.default_rng(7))
    args = [anyspv.Local(arg.dtype, arg.count) if hasattr(arg, "count") else arg for arg in case.args]

    checked(EDGES / f"kernels/{name}.O0.spv")(*args, global_size=case.global_size, local_size=case.local_size)

    assert case.accepts(args[0])


def test_what_was_printed_before_a_fault_is_shown(capsys):
    module = kernel(
        """%format = OpAccessChain %constant_char %text %int_0
           %status = OpExtInst %int %std printf %format %n
           OpUnreachable""",
        "int n",
        declarations="""%letters = OpConstantComposite %array3_char %char_37 %char_100 %char_0
                        %text = OpVariable %constant_array3_char UniformConstant %letters""",
    )

    with pytest.raises(anyspv.KernelFault, match="OpUnreachable"):
        checked(module)(42, global_size=1)

    assert capsys.readouterr().out == "42"


@pytest.mark.parametrize("inside", ["", "OpControlBarrier %int_2 %int_2 %int_0x110"], ids=["empty", "with-a-barrier"])
def test_the_time_limit_ends_an_endless_kernel(inside):
    spin = checked(kernel(SPIN.format(inside), "int n"), time_limit=0.05)

    with pytest.raises(anyspv.KernelFault, match=r"still running after 0\.05 s"):
        spin(1, global_size=1 << 40, local_size=4)

    checked(kernel(SPIN.format(inside), "int n"))(0, global_size=8, local_size=4)


def test_ctrl_c_ends_an_endless_kernel():
    spin = checked(kernel(SPIN.format(""), "int n"))
    spin.compile()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out ignoring it

    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        spin(1, global_size=64)

    signal.signal(signal.SIGINT, previous)
    spin(0, global_size=64)


def test_the_command_reports_a_fault(tmp_path):
    np.save(path := tmp_path / "x.npy", np.zeros(4, np.float32))

    done = run_cli("run", SAXPY, "--checked", "--global", "8", path, path, "2", "8")

    assert done.status == 1
    assert "work-item 4 " in done.err
    assert "out of bounds" in done.err
