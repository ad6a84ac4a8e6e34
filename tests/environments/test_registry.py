import pytest

from anyspv import ArgumentError
from anyspv.environments import host, registry
from anyspv.environments.model import Identity

X86_64, ARM64 = registry.features(4), registry.features(2)
NVIDIA, INTEL_GPU = registry.architectures(2, 3), registry.architectures(2, 1)


@pytest.mark.parametrize(
    ("table", "name", "value"),
    [
        # The last entry of each list, as published: a word lost before it would shift it.
        (registry.TARGETS, "amdgcn", 9),
        (registry.CATEGORIES, "npu", 3),
        (X86_64, "avx512f", 12),
        (ARM64, "sve", 5),
        (registry.families(1), "arm_r", 6),
        (registry.architectures(1, 1), "lnc", 15),
        (registry.architectures(1, 2), "skm", 10),
        (registry.architectures(1, 4), "a730", 31),
        (registry.architectures(1, 5), "m52", 12),
        (registry.architectures(1, 6), "r52p", 7),
        (INTEL_GPU, "ptl_u", 29),
        (registry.architectures(2, 2), "gfx1201", 16),
        (NVIDIA, "sm90a", 13),
        pytest.param(registry.TARGETS, "aarch64", 2, id="alias"),
        pytest.param(registry.TARGETS, " X86-64", 4, id="as-typed"),
        pytest.param(NVIDIA, "sm_80", 9, id="as-nvcc-spells-it"),
        pytest.param(registry.TARGETS, "77", 77, id="number-from-a-later-registry"),
    ],
)
def test_names_have_their_published_values(table, name, value):
    assert table.value(name) == value


@pytest.mark.parametrize("text", ["avx3", "", "-1", "4294967296", "²"])
def test_an_unknown_name_is_refused_with_choices(text):
    with pytest.raises(ArgumentError, match=r"(?s)no feature of x86_64.*avx2"):
        X86_64.value(text)


@pytest.mark.parametrize(
    ("table", "name", "rank"),
    [
        pytest.param(NVIDIA, "sm86", 10, id="listed"),
        pytest.param(NVIDIA, "sm88", 11.5, id="between"),
        pytest.param(NVIDIA, "sm120", 13.5, id="later-than-all"),
        pytest.param(NVIDIA, "sm35", 0.5, id="earlier-than-all"),
        pytest.param(INTEL_GPU, "v20_2_0", 26.5, id="ip-version"),
        pytest.param(INTEL_GPU, "sm80", None, id="another-family"),
        pytest.param(NVIDIA, "", None, id="unknown"),
    ],
)
def test_unlisted_models_rank_between_their_neighbours(table, name, rank):
    assert registry.rank(table, name) == rank


@pytest.mark.parametrize(
    ("machine", "processor", "features", "expected"),
    [
        pytest.param(
            "AMD64",
            {"vendor_id": "GenuineIntel", "cpu family": "6", "model": "143"},
            "pni sse4_1 avx2 amx_tile",
            Identity("x86_64", frozenset({"sse3", "sse4.1", "avx2"}), "cpu", "intel", "gdc"),
            id="sapphire-rapids",
        ),
        pytest.param(
            "x86_64",
            {"vendor_id": "GenuineIntel", "cpu family": "19", "model": "60"},
            "sse4.2 64bit",
            Identity("x86_64", frozenset({"sse4.2"}), "cpu", "intel", "later"),
            id="later-intel",
        ),
        pytest.param(
            "aarch64",
            {"CPU implementer": "0x41", "CPU part": "0xd0b"},
            "fp asimd",
            Identity("arm64", frozenset({"neon"}), "cpu", "arm_a", "a76"),
            id="cortex-a76",
        ),
        pytest.param("arm64", {}, "", Identity("arm64", frozenset({"neon"}), "cpu", "generic", "any"), id="apple"),
        pytest.param("ppc64le", {}, "altivec", Identity("", frozenset(), "cpu", "generic", "any"), id="unlisted"),
    ],
)
def test_cpu_identity(machine, processor, features, expected):
    assert host.cpu_identity(machine, processor, features.split()) == expected


def test_the_system_and_llvm_agree_on_the_host():
    from llvmlite import binding

    enabled = [name for name, on in binding.get_host_cpu_features().items() if on]
    assert host.host_identity() == host.host_identity(enabled)


def test_gpu_identities():
    assert host.nvidia_identity(8, 6) == Identity("nvptx64", frozenset(), "gpu", "nvidia", "sm86")
    assert host.amd_gpu_identity("gfx90a:sramecc+:xnack-").architecture == "gfx90a"
    assert host.intel_gpu_identity(12 << 22 | 60 << 14 | 3).architecture == "pvc"
    assert host.intel_gpu_identity(35 << 22 | 1 << 14 | 2).architecture == "v35_1_2"
