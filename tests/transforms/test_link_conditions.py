import pytest
from support.linking import unit

from anyspv import ArgumentError, link
from anyspv.transforms.variants.catalogue import list_variants

BASE, FAST = unit("base", {"main": (1,)}), unit("fast", {"main": (2,)})
TARGETS = "module,target,features\nfast.spv,4,11/1\nfast.spv,2,\n"
ARCHITECTURES = "module,category,family,op,architecture\n"


def written(condition):
    return list_variants(link(BASE, variants={FAST: condition}))[0].condition


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("x86_64+avx2", "x86_64+avx2"),
        ("X86-64 + AVX2 + sse4_1", "x86_64+sse4.1+avx2"),
        ("4+11", "x86_64+avx2"),
        ("target:77+3", "target:77+3"),
        ("aarch64+none", "arm64"),
        ("gpu/nvidia >= sm_80", "gpu/nvidia>=sm80"),
        ("gpu/intel=pvc", "gpu/intel==pvc"),
        ("2/3!=99", "gpu/nvidia!=99"),
        ("gpu/amd", "gpu/amd"),
        ("arm64 or GPU", "arm64 or gpu"),
        ("float64+Int8", "Float64+Int8"),
        ("x86 | arm & !Float16", "x86 or (arm32 and not Float16)"),
        ("(x86 || arm), Float64", "(x86 or arm32) and Float64"),
    ],
)
def test_a_condition_reads_back_in_a_form_that_can_be_typed(typed, expected):
    assert written(typed) == written(expected) == expected


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "found the end"),
        ("avx2", r"did you mean x86_64\+avx2"),
        ("sm80", "did you mean gpu/nvidia>=sm80"),
        ("nvidia>=sm80", "did you mean gpu/nvidia>=sm80"),
        ("x86_64+neon", "no feature of x86_64"),
        ("gpu/nvidia>=pvc", "no architecture of gpu/nvidia"),
        ("gpu/nvidia=>sm80", "found '='"),
        ("x86 arm", "expected 'and' or 'or'"),
        ("(x86", r"expected '\)'"),
        ("x86 and or", "found 'or'"),
        pytest.param("(" * 5000, "nests more than", id="deep"),
    ],
)
def test_a_bad_condition_is_explained(typed, message):
    with pytest.raises(ArgumentError, match=message):
        written(typed)


def from_table(folder, text, option="targets"):
    path = folder / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return list_variants(link(BASE, FAST, **{option: path}))[0].condition


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(TARGETS, id="numbers"),
        pytest.param("module,target,features\nfast.spv,x86_64,avx2/fma\nfast.spv,arm64", id="names-and-a-short-row"),
        pytest.param("\ufeff" + TARGETS.replace("\n", "\r\n"), id="excel"),
        pytest.param(TARGETS.replace("\n", "\r"), id="old-mac"),
        pytest.param(TARGETS.replace(",", ";"), id="semicolons"),
        pytest.param(TARGETS.replace(",", "\t"), id="tabs"),
        pytest.param("Variants, March\nsep=;\n" + TARGETS.replace(",", ";"), id="title"),
        pytest.param(TARGETS.replace(",4,", ",4.0,"), id="whole-numbers-with-a-point"),
        pytest.param(TARGETS.replace(",", ", ").upper(), id="spaces-and-capitals"),
        pytest.param("\n" + TARGETS.replace("\n", ",,\n,,,\n\n"), id="blank-rows-and-columns"),
        pytest.param('"Target","note","Features","Module"\n4,"a, b",11/1,fast.spv\n2,,,out\\fast.spv', id="rearranged"),
    ],
)
def test_target_rows_are_alternatives(text, tmp_path):
    assert from_table(tmp_path, text) == "x86_64+fma+avx2 or arm64"


def test_architecture_rows_narrow_a_family_and_add_others(tmp_path):
    rows = "fast.spv,1,1,174,5\nfast.spv,gpu,nvidia,ULessThan,sm90\nfast.spv,cpu,intel,<=,gdc\nfast.spv,gpu,amd,,"
    expected = "(cpu/intel>=hsw and cpu/intel<=gdc) or gpu/nvidia<sm90 or gpu/amd"
    assert from_table(tmp_path, ARCHITECTURES + rows, "architectures") == expected


def test_a_row_for_a_module_left_out_of_the_link_is_ignored(tmp_path):
    (tmp_path / "other.spv").touch()
    assert from_table(tmp_path, TARGETS + "other.spv,8,") == "x86_64+fma+avx2 or arm64"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("", "must name the column 'module'", id="empty"),
        pytest.param(ARCHITECTURES, "must name the column 'target'", id="the-other-table"),
        pytest.param(TARGETS.encode("utf-16"), "UTF-8", id="utf-16"),
        pytest.param(TARGETS + "fsat.spv,8,", "(?s)line 4.*'fsat.spv' is not among", id="misspelt-module"),
        pytest.param(TARGETS + "fast.spv,4,avx,avx2", "separate features with /", id="commas-between-features"),
        pytest.param(TARGETS + "fast.spv,4,11-Oct", "(?s)line 4.*'11-Oct' is no feature", id="turned-into-a-date"),
    ],
)
def test_a_bad_table_is_explained(text, message, tmp_path):
    with pytest.raises(ArgumentError, match=message):
        from_table(tmp_path, text)
