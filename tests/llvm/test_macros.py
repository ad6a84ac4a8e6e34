"""Every macro that OpenCL C predefines is true of the device."""

import re

import numpy as np
import pytest
from support.cli import run_cli
from support.devices import device_fixture
from support.outside import run_tool, spirv_val
from support.source import built

import anyspv
from anyspv.llvm.opencl_c.macros import NEEDS

device = device_fixture()

# A statement that needs what each macro promises, given `global T *p` for each type T, and `local int *shared`.
USES = {
    "cl_khr_fp16": "*halves = sqrt(*halves) * 2",
    "cl_khr_fp64": "*doubles = sqrt(*doubles)",
    "cl_khr_int64_base_atomics": "atom_add(longs, 1)",
    "cl_khr_int64_extended_atomics": "atom_max(longs, 1)",
    "cl_khr_subgroups": "*ints = sub_group_reduce_add(*ints)",
    "cl_khr_subgroup_extended_types": "*halves = sub_group_broadcast((char)*ints, 0)",
    "cl_khr_subgroup_non_uniform_vote": "*ints = sub_group_elect() + sub_group_non_uniform_any(*ints)",
    "cl_khr_subgroup_ballot": "*ints = sub_group_ballot(*ints).x",
    "cl_khr_subgroup_non_uniform_arithmetic": "*ints = sub_group_non_uniform_reduce_add(*ints)",
    "cl_khr_subgroup_shuffle": "*ints = sub_group_shuffle(*ints, 0)",
    "cl_khr_subgroup_shuffle_relative": "*ints = sub_group_shuffle_up(*ints, 0)",
    "cl_khr_subgroup_clustered_reduce": "*ints = sub_group_clustered_reduce_add(*ints, 1)",
    "cl_khr_subgroup_rotate": "*ints = sub_group_rotate(*ints, 1)",
    "cl_intel_subgroups": "*ints = intel_sub_group_shuffle(*ints, 0) + intel_sub_group_block_read((global uint *)ints)",
    "cl_intel_subgroups_char": "*ints = intel_sub_group_reduce_add((char)*ints)",
    "cl_intel_subgroups_long": "intel_sub_group_block_write_ul((global ulong *)longs, 1)",
    "cl_khr_extended_bit_ops": "*ints = bitfield_insert(bit_reverse(*ints), bitfield_extract_signed(5, 1, 2), 2, 3)",
    "cl_khr_integer_dot_product": "*ints = dot(as_char4(*ints), (char4)1) + dot_4x8packed_ss_int(*ints, 1)",
    "cl_ext_float_atomics": "atomic_fetch_add((global atomic_float *)ints, 1.0f)",
    "__opencl_c_ext_fp64_global_atomic_add": "atomic_fetch_add((global atomic_double *)doubles, 1.0)",
    "__opencl_c_ext_fp16_global_atomic_add": "atomic_fetch_add((global atomic_half *)halves, (half)1)",
    "__opencl_c_ext_fp16_global_atomic_load_store": "*ints = atomic_load((global atomic_half *)halves)",
    "__opencl_c_work_group_collective_functions": "*ints = work_group_reduce_add(*ints)",
    "__opencl_c_generic_address_space": "*ints = to_local((int *)ints) != 0",
}  # fmt: skip
EVERYWHERE = re.compile(
    r"__cl_clang_\w+|cl_clang_\w+|cl_khr_(byte_addressable_store|(global|local)_int32_\w+|fp16|extended_bit_ops)"
    r"|cl_khr_integer_dot_product|cl_ext_float_atomics|__opencl_c_(integer_dot_product|atomic_order|ext_fp32)_\w+"
    r"|__opencl_c_(ext_fp16_\w+_(add|min_max)|atomic_scope_device|named_address_space_builtins|program_scope_\w+)"
)


def defined(names, device):
    body = "".join(f"\n#ifdef {name}\nout[{n}] = 1;\n#endif" for n, name in enumerate(names))
    out = np.zeros(len(names), np.int32)
    built(f"kernel void k(global int *out) {{{body}\n}}", device)(out, global_size=1)
    return {name for name, is_defined in zip(names, out, strict=True) if is_defined}


def test_the_version_is_the_devices(device):
    out = np.zeros(1, np.int32)
    built("kernel void k(global int *out) { *out = __OPENCL_VERSION__; }", device)(out, global_size=1)
    assert divmod(out[0] // 10, 10) == device.environment.opencl_version >= (3, 0)


def test_images_are_promised_everywhere_and_pipes_where_they_exist(device):
    needs = {"__IMAGE_SUPPORT__": "Kernel", "__opencl_c_pipes": "Pipes", "cl_amd_media_ops": ""}
    assert defined(needs, device) == {name for name, need in needs.items() if need in device.environment.capabilities}


@pytest.mark.parametrize("name", USES)
def test_what_a_macro_promises_builds(device, name):
    parameters = "global int *ints, global long *longs, global half *halves, global DOUBLE *doubles"
    source = f"""
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    #ifdef cl_khr_fp64
    #define DOUBLE double
    #else
    #define DOUBLE long
    #endif
    kernel void k({parameters}) {{
    #ifdef {name}
    {USES[name]};
    #endif
    }}"""
    built(source, device).compile()


@pytest.mark.parametrize("clang", ["clang-15", "clang-19", "clang-23"])
@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0", "CL3.0"])
def test_every_macro_of_clang_is_accounted_for(clang, standard):
    listing = run_tool(clang, "-x", "cl", "--target=spir64", f"-cl-std={standard}", "-E", "-dM", "-").decode()
    names = re.findall(r"#define ((?:__)?(?:cl|cles|opencl)_\w+|__IMAGE_SUPPORT__)", listing)
    assert [name for name in names if name not in NEEDS and not EVERYWHERE.fullmatch(name)] == []


CHOOSING = """#if __OPENCL_VERSION__ < 200
kernel void old(global float *p) { *p *= 0.1; }
#elif defined cl_khr_fp64
kernel void precise(global double *p) { *p *= 0.1; }
#else
kernel void plain(global float *p) { *p = sqrt(*p * 0.1); }
#endif"""


@pytest.mark.parametrize(
    ("env", "chosen"), [("opencl1.2", "old"), ("opencl3.0", "plain"), ("opencl3.0+fp64", "precise")]
)
def test_each_command_compiles_for_its_environment(tmp_path, env, chosen):
    (source := tmp_path / "k.cl").write_text(CHOOSING)
    for command in ("translate", "retarget"):
        assert run_cli(command, source, "--env", env, "-o", tmp_path / "k.spv").status == 0
        assert list(anyspv.load(tmp_path / "k.spv").kernels) == [chosen]
        spirv_val(anyspv.load(tmp_path / "k.spv"))
    assert run_cli("check", source, "--env", env).status == 0


def test_the_users_own_definition_wins():
    assert list(anyspv.to_spirv(CHOOSING.encode(), options=["-D__OPENCL_VERSION__=110"]).kernels) == ["old"]
