"""OpenCL C comes from the cache when nothing that it depends on has changed, and only then."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.outside import tool

import anyspv
from anyspv.llvm import programs
from anyspv.llvm.opencl_c import clang

NAMED = "kernel void NAME() {}\n"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    """The jobs that clang has been started for."""
    monkeypatch.setenv("ANYSPV_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    jobs, run = [], clang.run
    monkeypatch.setattr(clang, "run", lambda job, *more: jobs.append(job) or run(job, *more))
    return jobs


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).unlink() if text is None else Path(name).write_text(text)


def name_of(*arguments, **how):
    (name,) = anyspv.load(*arguments, **how).kernels
    return name


OLD, NEW = "#define NAME old", "#define NAME new"
IF_THERE = f"#if defined(__has_include) && __has_include(<n.h>)\n{NEW}\n#else\n{OLD}\n#endif"
ODD = "a b#$c"


@pytest.mark.parametrize("absolute", [False, True], ids=["relative", "absolute"])
@pytest.mark.parametrize(
    ("start", "before", "change"),
    [
        pytest.param("#include <n.h>", {"last/n.h": OLD}, {"last/n.h": NEW}, id="edited"),
        pytest.param(f"#include <{ODD}.h>", {f"last/{ODD}.h": OLD}, {f"last/{ODD}.h": NEW}, id="odd-name"),
        pytest.param("#include <n.h>", {"last/n.h": OLD}, {"first/n.h": NEW}, id="shadowed"),
        pytest.param("#include <n.h>", {"first/n.h": OLD, "last/n.h": NEW}, {"first/n.h": None}, id="uncovered"),
        pytest.param("#include <d/n.h>", {"last/d/n.h": OLD}, {"first/d/n.h": NEW}, id="shadowed-in-folder"),
        pytest.param('#include "n.h"', {"last/n.h": OLD}, {"src/n.h": NEW}, id="shadowed-by-neighbour"),
        pytest.param('#include "../n.h"', {"last/a": "", "first/a": "", "n.h": OLD}, {"n.h": NEW}, id="parent-folder"),
        pytest.param(
            "#include <d/a.h>", {"last/d/a.h": '#include "n.h"', "last/n.h": OLD}, {"last/d/n.h": NEW}, id="nested"
        ),
        pytest.param("#define H <n.h>\n#include H", {"last/n.h": OLD}, {"first/n.h": NEW}, id="named-by-macro"),
        pytest.param(IF_THERE, {}, {"last/n.h": ""}, id="has-include"),
        pytest.param('#include "a.h"', {"last/a.h": IF_THERE}, {"first/n.h": ""}, id="has-include-in-header"),
        pytest.param("#include <stdint.h>\n#ifndef NAME\n" + OLD + "\n#endif", {}, {"last/stdint.h": NEW}, id="system"),
    ],
)
def test_a_header_counts(start, before, change, absolute, runs):
    write({"src/k.cl": f"{start}\n{NAMED}", **before})
    top = os.getcwd() if absolute else "."
    source, options = f"{top}/src/k.cl", [f"-I{top}/first/", f"-I{top}/last"]
    assert [name_of(source, options=options) for _ in range(2)] == ["old", "old"]
    assert len(runs) == 1
    write(change)
    assert name_of(source, options=options) == "new"


def test_contents_count_and_times_do_not(runs):
    text = '#include "n.h"\n' + NAMED
    write({"n.h": OLD})
    assert name_of(text=text) == "old"
    write({"n.h": OLD})
    assert (name_of(text=text), len(runs)) == ("old", 1)
    status = os.stat("n.h")
    write({"n.h": NEW})
    os.utime("n.h", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert name_of(text=text) == "new"


def test_the_working_folder_counts(monkeypatch):
    write({"a/n.h": OLD, "b/n.h": NEW})
    for folder, name in ("a", "old"), ("../b", "new"):
        monkeypatch.chdir(folder)
        assert name_of(text='#include "n.h"\n' + NAMED) == name


def test_a_header_that_changes_during_the_build(monkeypatch):
    def run_then_edit(*arguments):
        outcome = run(*arguments)
        write({"n.h": NEW})
        return outcome

    write({"n.h": OLD})
    run = programs.run
    monkeypatch.setattr(programs, "run", run_then_edit)
    assert [name_of(text='#include "n.h"\n' + NAMED) for _ in range(2)] == ["old", "new"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("constant char when[] = __TIME__;", ""),
        ("constant char when[] = __DA\\\nTE__;", ""),
        ("constant char when[] = WHEN;", "-DWHEN=__TIMESTAMP__"),
        ("#define H <n.h>\n#if __has_include(H)\n#endif", ""),
    ],
)
def test_what_cannot_be_tracked_is_compiled_each_time(text, options, runs):
    for _ in range(2):
        anyspv.load(text=text, options=options)
    assert len(runs) == 2


def test_options_device_and_compiler_count():
    assert [name_of(text=NAMED, options=f"-DNAME={name}") for name in "aba"] == list("aba")
    text = f"#ifdef cl_khr_fp64\n{NEW}\n#else\n{OLD}\n#endif\n{NAMED}"
    assert [name_of(None, anyspv.environment(env), text=text) for env in ("opencl3.0", "opencl3.0+fp64")] == [
        "old",
        "new",
    ]
    text = f"#if __clang_major__ == 19\n{NEW}\n#else\n{OLD}\n#endif\n{NAMED}"
    for release, name in ("clang-15", "old"), ("clang-19", "new"):
        Path("clang").unlink(missing_ok=True)
        Path("clang").symlink_to(tool(release))
        assert name_of(text=text, clang="./clang") == name


def test_clangs_own_settings_are_not_followed(monkeypatch):
    write({"elsewhere/n.h": OLD})
    monkeypatch.setenv("CPATH", "elsewhere")
    with pytest.raises(anyspv.InvalidModuleError, match="not found"):
        anyspv.load(text="#include <n.h>")


def test_another_process_gets_the_module_and_its_warnings_without_llvm():
    text = "#warning look\nkernel void k(global int *out) { *out = 1; }"
    with pytest.warns(UserWarning, match="look"):
        module = anyspv.load(text=text)
    script = f"""import anyspv, sys
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and sys.exit("a program was started"))
print(anyspv.load(text={text!r}).digest, *(n for n in sys.modules if n.startswith(("llvmlite", "anyspv.llvm.to_"))))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == [module.digest]
    assert "<text>:1:2: warning: look" in done.stderr
