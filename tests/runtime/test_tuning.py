"""anyspv.tune, and `anyspv run` with several values."""

import numpy as np
import pytest
from support.cli import run_cli
from support.kernels import kernel_text

import anyspv
from anyspv.runtime import trial

SOURCE = """kernel void k(global float *x, local float *spare) {
    size_t i = get_global_id(0);
    float sum = x[i];
    for (int n = 0; n < IDLE; n++) spare[0] = sin(spare[0] + n);
    x[i] = sum * 3 + (OFF);
}"""


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(trial, "BENCH_SECONDS", 0)


def tuned(x, **choices):
    def arguments(candidate):
        return x, anyspv.Local("f4", candidate.local_size or 1)

    return anyspv.tune(text=SOURCE, arguments=arguments, global_size=len(x), **choices)


def test_every_combination_starts_from_the_same_inputs():
    x = np.arange(64, dtype="f4")

    found = tuned(x, local_sizes=[8, 16], macros={"IDLE": [9, 0]}, options="-DOFF=0")

    assert sorted(str(each.candidate) for each in found) == sorted(
        f"--local {size} -DIDLE={idle}" for size in (8, 16) for idle in (0, 9)
    )
    assert sorted(each.results for each in found) == ["identical"] * 3 + ["the reference"]
    assert [each.best_seconds for each in found] == sorted(each.best_seconds for each in found)
    assert x.tolist() == list(range(64))


def test_wrong_results_and_failures_come_last():
    found = tuned(np.ones(8, "f4"), macros={"IDLE": 0, "OFF": ["?", "0", "0.5f", "1e-6f", "NAN"]})

    assert {each.candidate.macros["OFF"] for each in found[:2]} == {"0", "1e-6f"}
    assert [each.agrees for each in found] == [True, True, False, False, False]
    assert {each.results for each in found[2:4]} == {"differ by up to 0.5", "different"}
    assert isinstance(found[-1].error, anyspv.InvalidModuleError)


def test_if_all_fail_the_first_error_is_raised():
    with pytest.raises(anyspv.ArgumentError, match="holds float64"):
        tuned(np.ones(8), local_sizes=[2, 4], macros={"IDLE": 0, "OFF": 0})
    with pytest.raises(anyspv.ArgumentError, match="no values"):
        tuned(np.ones(8), macros={"IDLE": []})


def run(line, source=SOURCE):
    return run_cli("run", "-", *line.split(), stdin=source.encode())


def test_the_command_times_each_value():
    rows = run("--global 64 --local 8 --local 16 --local 99999 -DOFF=1 -D IDLE=0 -DIDLE=2 range local --json").json
    ran = [row for row in rows["candidates"] if "error" not in row]

    assert {(*row["local_size"], row["macros"]["IDLE"]) for row in ran} == {(8, "0"), (8, "2"), (16, "0"), (16, "2")}
    assert len(rows["candidates"]) == 6
    assert all(row["agrees"] for row in ran)


def test_the_command_fails_if_results_disagree():
    module = kernel_text(
        "OpStore %out %value",
        "global_int out",
        declarations="%value = OpSpecConstant %int 1",
        annotations="OpDecorate %value SpecId 3",
    )
    done = run("--global 1 --spec 3=5,6 --spec 3=7 zeros", module)

    assert done.status == 1
    assert "--spec 3=7" in done.out
    assert done.out.count("WRONG: differ by up to") == 2
