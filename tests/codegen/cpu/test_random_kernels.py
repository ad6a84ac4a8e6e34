"""Random kernels agree with a plain C build, on each instruction set of this machine and in every shape of pack."""

import itertools

import pytest
from support.cpu import INSTRUCTION_SETS, WIDTHS, random_shape
from support.outside import spirv_val
from support.random_kernels import FEATURES, mismatch_on_cpu, random_case

FORMS = list(itertools.product(INSTRUCTION_SETS, WIDTHS, range(2)))


@pytest.mark.parametrize(("bits", "width", "repeat"), FORMS)
def test_each_instruction_set_at_each_width(bits, width, repeat):
    assert mismatch_on_cpu(FORMS.index((bits, width, repeat)), width, bits=bits) is None


@pytest.mark.parametrize("seed", range(100, 130))
def test_any_shape_of_pack(seed):
    width, shape = random_shape(seed)
    assert mismatch_on_cpu(seed, width, **shape) is None


def test_the_random_kernels_are_valid_and_have_every_feature():
    cases = [random_case(seed) for seed in range(100, 110)]
    assert set().union(*(case.features for case in cases)) == FEATURES.keys()
    for case in cases:
        spirv_val(case.module())


def test_a_wrong_result_is_noticed():
    import anyspv

    case = random_case(100)
    case.source = case.source.replace("out[id] = h;", "out[id] = h + (id == 0);")
    assert "out is wrong in 1 places" in case.mismatch(anyspv.build(case.module())["k"])
