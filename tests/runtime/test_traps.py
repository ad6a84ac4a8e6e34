"""LLVM's trap ends a work-item on every device, and raises KernelFault on those that anyspv generates code for."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
from support.apart import IN_PROCESS
from support.devices import BOTH_WAYS, device_fixture
from support.kernels import kernel
from support.outside import spirv_val
from support.source import built, llvm_ir

import anyspv
from anyspv.adapters.launching import PrintBuffer

device = device_fixture(BOTH_WAYS)

STORE = "%at = getelementptr i64, ptr addrspace(1) %out, i64 %i\nstore i64 1, ptr addrspace(1) %at"
CHECK = "%ok = icmp ult i64 %i, %count\nbr i1 %ok, label %go, label %fail\nfail:\n{}\ngo:"
THROW = "define internal void @throw() noinline noreturn {\ncall void @llvm.trap()\nunreachable\n}"
SHAPES = {
    "inline": ("", CHECK.format("call void @llvm.trap()\nunreachable")),
    "sanitiser": ("", CHECK.format("call void @llvm.ubsantrap(i8 3)\nunreachable")),
    "falls-through": ("", CHECK.format("call void @llvm.debugtrap()\nbr label %go")),
    "in-a-function": (THROW, CHECK.format("call void @throw()\nunreachable")),
    "two-calls-deep": (
        THROW + "\ndefine i64 @checked(i64 %i, i64 %count) noinline {\n"
        + CHECK.format("call void @throw()\nunreachable")
        + "\nret i64 %i\n}",
        "%same = call i64 @checked(i64 %i, i64 %count)",
    ),
}  # fmt: skip


def guarded(shape):
    functions, check = SHAPES[shape]
    start = "define spir_kernel void @k(ptr addrspace(1) %out, i64 %count) {"
    own = "%i = call spir_func i64 @_Z13get_global_idj(i32 0)"
    return llvm_ir("\n".join([functions, start, own, check, STORE, "ret void", "}"]))


def fault_on(device):
    return nullcontext() if device.kind in ("opencl", "ur") else pytest.raises(anyspv.KernelFault, match="trap")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_bounds_check_still_guards_its_store(device, shape):
    run, out = anyspv.build(guarded(shape), device)["k"], np.zeros(64, np.int64)
    with fault_on(device):
        run(out, 37, global_size=64)
    assert out.tolist() == [1] * 37 + [0] * 27
    run(out, 64, global_size=64)  # the fault does not linger
    assert out.all()


@pytest.mark.parametrize("first", [0, 5, 33])
def test_the_others_go_on_past_barriers(device, first):
    source = """kernel void k(global int *out, int bad) {
        local int ring[64];
        int me = get_local_id(0), total = 0;
        for (int trip = 0; trip < 3; trip++) {
            ring[me] = me + trip;
            if (trip == 1 && me % 40 == bad) __builtin_trap();
            barrier(CLK_LOCAL_MEM_FENCE);
            total += ring[me | 1];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        out[get_global_id(0)] = total;
    }"""
    out, me = np.full(128, -1, np.int32), np.arange(128) % 64
    with fault_on(device):
        built(source, device)(out, first, global_size=128, local_size=64)
    expected = 3 * (me | 1) + np.where((me | 1) % 40 == first, 2, 3)
    np.testing.assert_array_equal(out, np.where(me % 40 == first, -1, expected))


@pytest.mark.parametrize("checked", [False, True])
def test_the_fault_names_the_work_item_and_follows_what_was_printed(checked, capsys):
    source = """kernel void k(int bad) {
        if (get_global_id(1) == 2 && get_global_id(0) == bad) { printf("bad\\n"); __builtin_trap(); }
    }"""
    with pytest.raises(anyspv.KernelFault, match=r"kernel k, work-item \(7, 2\)"):
        built(source, checked=checked)(7, global_size=(10, 3), local_size=(4, 2))
    assert capsys.readouterr().out == "bad\n"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("extensions", ["-all", "+SPV_KHR_abort"])
def test_translation_keeps_the_trap_or_its_effect(shape, extensions):
    module, out = anyspv.to_spirv(guarded(shape), extensions=extensions), np.zeros(4, np.int64)
    spirv_val(module)
    assert ("SPV_KHR_abort" in module.extensions) == (extensions != "-all")
    with nullcontext() if extensions == "-all" else pytest.raises(anyspv.KernelFault):
        anyspv.build(anyspv.to_llvm(module))["k"](out, 2, global_size=4)
    assert out.tolist() == [1, 1, 0, 0]


def test_a_module_that_imports_the_trap(device):
    body = """
        %ok = OpULessThan %bool %gid %long_2
        OpBranchConditional %ok %go %fail
        %fail = OpLabel
        %never = OpFunctionCall %void %trap
        OpUnreachable
        %go = OpLabel
        %at = OpPtrAccessChain %global_long %out %gid
        OpStore %at %long_1
    """
    parts = {
        "declarations": "%nothing = OpTypeFunction %void",
        "annotations": 'OpDecorate %trap LinkageAttributes "llvm.trap" Import',
        "functions": "%trap = OpFunction %void None %nothing\nOpFunctionEnd",
    }
    out = np.zeros(4, np.int64)
    with fault_on(device):
        anyspv.build(kernel(body, "global_long out", **parts), device)["main"](out, global_size=4)
    assert out.tolist() == [1, 1, 0, 0]


def test_a_library_that_traps_needs_the_extension():
    with pytest.raises(anyspv.UnsupportedError, match=r"--spirv-ext=\+SPV_KHR_abort"):
        anyspv.to_spirv(llvm_ir(THROW.replace("internal ", "")))


@pytest.mark.parametrize("device", ["cpu", pytest.param("vulkan", id=IN_PROCESS)], indirect=True)
def test_an_interrupted_launch_leaves_no_trap_behind(device):
    launch, out = anyspv.build(guarded("inline"), device)["k"], np.zeros(8, np.int64)
    with mock.patch.object(PrintBuffer, "drain", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        launch(out, 4, global_size=8)
    launch(out, 8, global_size=8)
    assert out.all()
