import json
from dataclasses import replace

import pytest
from support.kernels import kernel
from support.outside import run_tool

import anyspv
from anyspv.environments.compare import differences
from anyspv.environments.model import Identity, Limits
from anyspv.environments.opencl import DeviceFacts, opencl_environment
from anyspv.environments.policy import apply_policy
from anyspv.environments.profiles import PROFILE_NAMES
from anyspv.environments.storage import parse_environment, to_json
from anyspv.environments.vulkan import REQUIRED, vulkan_environment
from anyspv.spirv.grammar import Capability

GPU = replace(
    anyspv.environment("opencl3.1+fp16"),
    limits=Limits(1024, (1024, 1024, 64), 49152, 4096, (16, 32), True),
    identity=Identity("nvptx64", frozenset(), "gpu", "nvidia", "sm80"),
    quirks=frozenset({"shared-byval"}),
)


@pytest.mark.parametrize(
    ("name", "newest", "has", "lacks"),
    [
        ("opencl1.2", 0, "Int64 Float16Buffer", "GenericPointer Groups Float64 ImageBasic"),
        ("opencl2.0", 0, "GenericPointer Groups Pipes DeviceEnqueue", "ImageReadWrite SubgroupDispatch"),
        ("opencl2.2", 2, "SubgroupDispatch PipeStorage", "Float16"),
        ("opencl3.0", 0, "Int64", "GenericPointer Groups Pipes"),
        ("opencl3.1", 4, "Groups GroupNonUniformShuffle DotProduct BitInstructions", "GenericPointer"),
        ("OpenCL_2.1Embedded", 0, "GenericPointer", "Int64"),
        ("opencl1.2-embedded+cles_khr_int64+FP64+images", 0, "Int64 Float64 LiteralSampler", "ImageReadWrite"),
        ("level-zero", 2, "GenericPointer Groups SubgroupShuffleINTEL", "Pipes Float64"),
    ],
)
def test_profiles(name, newest, has, lacks):
    env = anyspv.environment(name)
    assert env.versions == {(1, minor) for minor in range(newest + 1)}
    assert env.capabilities >= set(has.split())
    assert env.capabilities.isdisjoint(lacks.split())


@pytest.mark.parametrize("name", [name for name in PROFILE_NAMES if name.startswith(("opencl1", "opencl2"))])
def test_khronos_allows_every_capability_of_a_profile(name):
    env = anyspv.environment(name)
    module = kernel(capabilities=sorted(env.capabilities), version=max(env.versions))
    run_tool("spirv-val", "--target-env", name.replace("-", ""), "-", data=bytes(module))


def test_a_device_is_derived_from_its_extensions_unless_it_answers_the_queries():
    features = {"cl_khr_fp64", "cl_khr_expect_assume", "cl_khr_subgroups", "cl_vendor_unknown"}
    facts = DeviceFacts((3, 0), "SPIR-V_1.2 SPIR-V_1.0 SPIR-V_9.9 OTHER_1.1", features)
    derived = opencl_environment("device", facts)
    assert (derived.versions, derived.extensions) == ({(1, 0), (1, 2)}, {"SPV_KHR_expect_assume"})
    assert derived.capabilities >= {"Float64", "ExpectAssumeKHR", "Groups", "SubgroupDispatch"}
    assert (derived.group_scopes, derived.memory_scopes) == ({"Subgroup"}, {"Device", "Workgroup", "Subgroup"})
    asked = opencl_environment(
        "device",
        replace(facts, spirv_extensions=["SPV_NEW_thing"], spirv_capabilities=[int(Capability.Kernel), 999_999]),
    )
    assert (asked.capabilities, asked.extensions) == ({"Kernel"}, {"SPV_NEW_thing"})


@pytest.mark.parametrize("env", [GPU, anyspv.environment("all")], ids=["device", "all"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_round_trip(env, encoding, tmp_path):
    path = tmp_path / "customer.json"
    path.write_text(json.dumps(to_json(env), indent=1), encoding, newline="\r\n")
    assert anyspv.environment(path) == anyspv.environment(str(path)) == env


def parsed(**fields):
    return parse_environment(
        json.dumps({"version": 1, "versions": ["1.0"], "capabilities": []} | fields).encode(), "my.json"
    )


def test_a_file_typed_by_hand():
    env = parsed(versions=[1.0, "SPIR-V_1.2"], capabilities=["kernel", "DotProductKHR "], Extensions=["spv_khr_FMA"])
    assert (env.name, env.versions) == ("my.json", {(1, 0), (1, 2)})
    assert (env.capabilities, env.extensions) == ({"Kernel", "DotProduct"}, {"SPV_KHR_fma"})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": 2, "novelty": 1}, "version 2"),
        ({"version": "1.4"}, "in version: expected a whole number"),
        ({"capabilities": ["Flaot64"]}, "did you mean Float64"),
        ({"capabilities": "Kernel"}, "expected a list"),
        ({"extension": []}, "did you mean extensions"),
        ({"versions": ["1.9"]}, "not a SPIR-V version"),
        ({"limits": {"argument_bytes": -1}}, "in limits: in argument_bytes: -1 is negative"),
        ({"limits": {"argument_bytes": True}}, "whole number"),
        ({"identity": {"target": "x68_64"}}, "x86_64"),
        ({"quirks": [None]}, "expected a string"),
    ],
)
def test_a_wrong_field_is_named(fields, message):
    with pytest.raises(anyspv.ArgumentError, match=f"(?s)my.json.*{message}"):
        parsed(**fields)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not JSON"),
        (b"\xff\x00\x01", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "an object"),
        (b"{}", "no field 'version'"),
    ],
    ids=["empty", "binary", "deep", "list", "no-fields"],
)
def test_a_file_that_is_no_environment(data, message):
    with pytest.raises(anyspv.ArgumentError, match=message):
        parse_environment(data, "my.json")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("opencl2,1", "did you mean opencl2.1"),
        ("opencl2.1+fp46", "did you mean fp"),
        ("gone.json", "cannot read"),
        (3, "not an environment"),
    ],
)
def test_an_unknown_environment(source, message):
    with pytest.raises(anyspv.ArgumentError, match=message):
        anyspv.environment(source)


def test_the_intersection_takes_the_least_of_each_and_the_quirks_of_all():
    other = replace(
        anyspv.environment("opencl2.2"),
        limits=Limits(256, (256, 256, 256), None, 8192, (8, 16)),
        identity=Identity("nvptx64", frozenset(), "gpu", "nvidia", "sm90"),
    )
    both = anyspv.environment(other, GPU, replace(anyspv.environment("all"), identity=GPU.identity))
    assert both.versions == {(1, 0), (1, 1), (1, 2)}
    assert both.capabilities == GPU.capabilities & other.capabilities
    assert both.limits == Limits(256, (256, 256, 64), 49152, 4096, (16,))
    assert both.identity == Identity("nvptx64", frozenset(), "gpu", "nvidia")
    assert (both.quirks, both.imports) == ({"shared-byval"}, GPU.imports)
    with pytest.raises(anyspv.ArgumentError, match="in common"):
        anyspv.environment("opencl1.2", apply_policy(GPU, min_version="1.1"))


def test_differences():
    found = differences([anyspv.environment("opencl3.0+fp16"), anyspv.environment("opencl3.0+fp64")])
    assert found == {"capabilities": [["Float16"], ["Float64"]]}


FMA, BITS, USM = "SPV_KHR_fma", "SPV_KHR_bit_instructions", "SPV_INTEL_usm_storage_classes"


@pytest.mark.parametrize(
    ("lists", "allowed"),
    [
        pytest.param([], {FMA, BITS, USM}, id="everything-known"),
        pytest.param([f"-all,+{FMA}"], {FMA}, id="only"),
        pytest.param([f"+{FMA},-all"], set(), id="left-to-right"),
        pytest.param([f"-{FMA},+all,-{BITS}"], {FMA, USM}, id="all-but"),
        pytest.param(["-ALL", f" +{FMA.lower()}, +{BITS},"], {FMA, BITS}, id="repeated-and-loose"),
        pytest.param(["-SPV_ALTERA_usm_storage_classes"], {FMA, BITS}, id="both-names-go"),
    ],
)
def test_extension_policy(lists, allowed):
    assert apply_policy(anyspv.environment("all"), extensions=lists).extensions & {FMA, BITS, USM} == allowed


def test_allowing_an_extension_brings_its_capabilities():
    assert "BitInstructions" in apply_policy(anyspv.environment("opencl1.2"), extensions=[f"+{BITS}"]).capabilities


@pytest.mark.parametrize(
    ("options", "minors"),
    [
        ({"max_version": "1.2"}, [0, 1, 2]),
        ({"min_version": "1.3"}, [3, 4]),
        ({"version": "1.1", "max_version": "1.6"}, [1]),
    ],
)
def test_version_policy(options, minors):
    assert sorted(apply_policy(GPU, **options).versions) == [(1, minor) for minor in minors]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extensions": ["+SPV_KHR_expect_asume"]}, "did you mean SPV_KHR_expect_assume"),
        ({"extensions": ["+linkonce_odr"]}, "did you mean SPV_KHR_linkonce_odr"),
        ({"extensions": [FMA]}, "no sign"),
        ({"max_version": "2.0"}, "1.0 to 1.6"),
        ({"min_version": "1.3", "max_version": "1.2"}, "no version"),
        ({"version": "1.5"}, "takes: 1.0 to 1.4"),
    ],
)
def test_a_wrong_policy(options, message):
    with pytest.raises(anyspv.ArgumentError, match=message):
        apply_policy(GPU, **options)


def test_a_device_stands_for_its_environment():
    device = anyspv.device("cpu")
    assert anyspv.environment(device) is device.environment
    assert anyspv.check(kernel(), device).ok


@pytest.mark.parametrize("name", ["cpu", "opencl:intel", "ur", "Vulkan:0", "cuda"])
def test_the_name_of_a_device_is_told_from_a_profile(name):
    with pytest.raises(anyspv.ArgumentError, match=rf"give anyspv.device\('{name}'\)"):
        anyspv.environment(name)


def test_a_version_may_be_a_number():
    assert apply_policy(anyspv.environment("all"), min_version=1.1, max_version=1.2).versions == {(1, 1), (1, 2)}
    with pytest.raises(anyspv.ArgumentError, match="not a SPIR-V version"):
        apply_policy(anyspv.environment("all"), version=14)


def test_repr_is_a_summary():
    env = anyspv.Environment("mine", frozenset({(1, 0), (1, 1), (1, 2)}), frozenset({"Kernel", "Addresses"}))
    assert repr(env) == "<Environment 'mine': SPIR-V 1.0 to 1.2, 2 capabilities, 0 extension(s)>"


@pytest.mark.parametrize(("name", "ending"), [("all", "to anyspv"), ("opencl2.1", "opencl2.1 does not list it")])
def test_an_unknown_extension_is_explained(name, ending):
    (finding,) = anyspv.check(kernel(extensions=["SPV_ACME_novelty"]), name).findings
    assert finding.cause.endswith(ending)


def test_float_atomics_need_both_kinds_of_memory():
    features = [f"__opencl_c_ext_fp{name}_atomic_add" for name in ("32_global", "32_local", "64_global")]
    env = opencl_environment("device", DeviceFacts((3, 0), "SPIR-V_1.0", features))
    assert {name for name in env.capabilities if name.startswith("AtomicFloat")} == {"AtomicFloat32AddEXT"}
    assert env.extensions == {"SPV_EXT_shader_atomic_float_add"}


def test_long_atomics_on_vulkan_need_only_the_buffer_feature():
    assert (
        "Int64Atomics" in vulkan_environment("device", REQUIRED | {"shaderBufferInt64Atomics"}, Limits()).capabilities
    )
