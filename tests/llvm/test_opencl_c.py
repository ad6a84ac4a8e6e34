"""Compiling OpenCL C: text, options, `inline`, diagnostics and limits."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from support.kernels import kernel, kernel_text
from support.outside import spirv_val, tool
from support.source import llvm_ir

import anyspv
from anyspv.llvm import opencl_c, programs
from anyspv.llvm.opencl_c import compiler

STORES_N = "kernel void k(global int *out) { *out = N; }"


def result(text=None, **how):
    anyspv.build(text=text, **how)["k"](out := np.zeros(1, np.int32), global_size=1)
    return out[0]


def test_a_fresh_environment_runs_a_kernel_from_a_string(tmp_path):
    script = f"""import anyspv, numpy
anyspv.build(text={STORES_N!r}, options="-DN=42")["k"](out := numpy.zeros(1, "i"), global_size=1)
print(out[0])"""
    bare = {"PATH": "", "ANYSPV_CACHE": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=bare, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("42\n", "")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        pytest.param("-DN", 1, id="no-value"),
        pytest.param("  -D N=3\n", 3, id="space"),
        pytest.param('-DN="1 + 2"', 3, id="quoted-value"),
        pytest.param('-D "N=1 + 2"', 3, id="quoted-whole"),
        pytest.param("-DN='a'", 97, id="character"),
        pytest.param(r"-DN='\n'", 10, id="backslash"),
        pytest.param(r"-DN=sizeof(\"four\")", 5, id="string"),
        pytest.param("-DF(x)=x*x -DN=F(3)", 9, id="function"),
        pytest.param("-DN=1 -U N -DN=2", 2, id="in-order"),
        pytest.param(["-D", "N=1 + 2"], 3, id="list"),
        pytest.param(["-D N=4"], 4, id="list-with-space"),
        pytest.param("-DN=__OPENCL_C_VERSION__", 200, id="default-version"),
        *((f"-DN=__OPENCL_C_VERSION__ -cl-std=CL{n / 100}", n) for n in (100, 110, 120, 200, 300)),
        pytest.param("-DN=__OPENCL_CPP_VERSION__ -cl-std=CLC++", 100, id="c++"),
        pytest.param("-DN=__OPENCL_CPP_VERSION__ -cl-std=CLC++2021", 202100, id="c++2021"),
        pytest.param("-DN=__FAST_RELAXED_MATH__ -cl-fast-relaxed-math", 1, id="relaxed"),
        pytest.param("-DN=sizeof(0.5) -cl-single-precision-constant", 4, id="single"),
        pytest.param("-DN=INT16_MAX -include stdint.h", 32767, id="c-header"),
        pytest.param(
            "-DN=1 -fno-unroll-loops -mllvm -inline-threshold=9 -Xclang -finclude-default-header", 1, id="clang's"
        ),
    ],
)
def test_options(options, expected):
    assert result(STORES_N, options=options) == expected


STANDARD_OPTIONS = """
    -cl-single-precision-constant -cl-denorms-are-zero -cl-fp32-correctly-rounded-divide-sqrt -cl-opt-disable
    -cl-strict-aliasing -cl-uniform-work-group-size -cl-no-subgroup-ifp -cl-mad-enable -cl-no-signed-zeros
    -cl-unsafe-math-optimizations -cl-finite-math-only -cl-fast-relaxed-math -w -cl-kernel-arg-info -g
"""


@pytest.mark.parametrize("option", STANDARD_OPTIONS.split())
def test_every_standard_option_builds_without_a_warning(option):
    text = "kernel void k(global float *values, float by) { *values = sqrt(*values) / by + 1; }"
    values = np.float32([64])
    anyspv.build(text=text, options=f"{option} -Werror")["k"](values=values, by=2, global_size=1)
    assert values[0] == pytest.approx(5)


@pytest.mark.parametrize("form", ['-I"{}"', '-I "{}"', None])
def test_headers(tmp_path, form):
    (folder := tmp_path / "my headers").mkdir()
    (folder / "n.h").write_text("#define N 6")
    assert result("#include <n.h>\n" + STORES_N, options=form.format(folder) if form else ["-I", folder]) == 6


@pytest.mark.parametrize(
    "options",
    [
        "-cl-nonsense", "-fnonsense", "-mllvm -nonsense", "-Xclang -fnonsense", "-cl-std=CL9", "-cl-std=", "-D",
        '-DN="1', "other.cl", "@file", "-o kept", "-okept", "-MD -MF kept", "-Wp,-MD,kept", "-E", "-c", "-save-temps",
        "-fsyntax-only", "-ftime-trace", "-fsave-optimization-record", "-foptimization-record-file=kept",
        "-fproc-stat-report=kept", "-Xclang -emit-obj", "-Xclang -o -Xclang kept", "--target=x86_64", "-m32",
        "-gsplit-dwarf", "-mllvm -dot-cfg", "-DN=\0", 5, [5], b"-DN",
    ],
)  # fmt: skip
def test_a_wrong_option_is_refused_and_touches_nothing(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept").write_text("mine")
    with pytest.raises(anyspv.ArgumentError) as raised:
        anyspv.load(text="kernel void k() {}", options=options)
    assert raised.value.place == "options"
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "mine")]


INLINE = """
inline int plain(int x) { return x + 1; }
static inline int local_one(int x) { return x + 2; }
extern inline int external(int x) { return x + 4; }
__inline int underscored(int x) { return x + 8; }
__inline__ __attribute__((noinline)) int never_inlined(int x) { return x + 16; }
int declared(int);
inline int declared(int x) { return x + 32; }
inline int later(int);
inline __attribute__((overloadable)) int overloaded(int x) { return later(x + 64); }
inline int later(int x) { return x + 128; }
inline int unused(int x) { return x; }
kernel void k(global int *out) {
    *out = plain(local_one(external(underscored(never_inlined(declared(overloaded(*out)))))));
}
"""


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-cl-opt-disable"])
def test_inline_functions_can_be_called(level):
    module = anyspv.load(text=INLINE, options=[level, "-Werror"])
    assert result(module=module) == 255
    assert {name for name in module.exports if name.isalpha()} - {"k"} == {"external", "declared"}
    spirv_val(module)


def test_modules_with_the_same_inline_function_link():
    header = "inline int twice(int x) { return 2 * x; }\nint other(int);\n"
    texts = "kernel void k(global int *out) { *out = other(twice(3)); }", "int other(int x) { return twice(x); }"
    assert result(module=anyspv.link([anyspv.load(text=header + text, options="-O0") for text in texts])) == 12


@pytest.mark.parametrize("clang", ["clang-15", "clang-19", "clang-23"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_another_clang(clang, level, monkeypatch):
    assert result(INLINE, options=level, clang=tool(clang)) == 255
    monkeypatch.setenv("ANYSPV_CLANG", clang)
    assert result(STORES_N, options="-DN=__clang_major__") == int(clang[-2:])


def test_a_missing_clang_is_named():
    with pytest.raises(anyspv.ArgumentError, match="no-such-clang"):
        anyspv.load(text=STORES_N, clang="no-such-clang")


@pytest.mark.parametrize("name", ["<text>", "Wrong.CL", "-dash.cl", "@at.cl"])
def test_an_error_shows_the_users_line(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\ufeff// one\r\n\r\n" + STORES_N
    (tmp_path / "k").write_bytes(text.encode())
    if name != "<text>":
        (tmp_path / "k").rename(name)
    with pytest.raises(anyspv.InvalidModuleError) as raised:
        anyspv.load(text=text) if name == "<text>" else anyspv.load(name)
    _, message, line, caret, _ = raised.value.cause.splitlines()
    assert message.endswith(f"{name}:3:41: error: use of undeclared identifier 'N'")
    assert line.endswith(f"3 | {STORES_N}")
    assert line[caret.index("^")] == "N"


def test_warnings():
    text = "#warning look\nkernel void k() {}"
    with pytest.warns(UserWarning, match="<text>:1:2: warning: look") as caught:
        anyspv.load(text=text)
    assert caught[0].filename == __file__
    with pytest.raises(anyspv.InvalidModuleError, match="error: look"):
        anyspv.load(text=text, options="-Werror")


@pytest.mark.parametrize(
    ("text", "kernels"),
    [
        pytest.param(llvm_ir("define spir_kernel void @k() {\nret void\n}").decode(), ["k"], id="llvm"),
        pytest.param(kernel_text(name="k"), ["k"], id="assembly"),
        pytest.param("/* We\ndefine it and\ndeclare it. */ kernel void k() {}", ["k"], id="comment-like-llvm"),
        pytest.param("#define K kernel\nK /**/ void k() {}", ["k"], id="macro"),
        pytest.param("int helper(int x) { return x; }", [], id="no-kernel"),
        pytest.param("", [], id="empty"),
    ],
)
def test_the_language_of_text(text, kernels):
    assert list(anyspv.load(text=text).kernels) == kernels


def test_bytes_are_recognised_by_a_late_kernel():
    assert list(anyspv.load(b"// filler\n" * 10_000 + b"kernel void k() {}").kernels) == ["k"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        pytest.param({"module": kernel(), "options": "-DN"}, "it is SPIR-V, and build options", id="module"),
        pytest.param({"module": [bytes(kernel())], "options": "-DN"}, "it is SPIR-V, and build", id="list"),
        pytest.param({"module": llvm_ir(""), "options": ["-O0"]}, "it is LLVM IR, and build options", id="llvm"),
        pytest.param({"module": kernel(), "text": STORES_N}, "both", id="both"),
        pytest.param({}, "no module", id="neither"),
        pytest.param({"module": STORES_N}, "pass it as text=", id="text-as-path"),
        pytest.param({"text": 5}, "of type int", id="not-text"),
    ],
)
def test_misuse(arguments, words):
    with pytest.raises(anyspv.ArgumentError, match=words):
        anyspv.build(**arguments)


def test_options_go_to_the_opencl_c_in_a_list():
    assert result(module=[STORES_N.encode(), kernel()], options="-DN=8") == 8


def doubling(first, levels):
    return f"#define M0 {first}\n" + "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(levels))


@pytest.mark.parametrize(
    ("owner", "limit", "value", "text", "words"),
    [
        pytest.param(opencl_c, "MAX_SOURCE_BYTES", 1 << 20, " " * (1 << 20) + STORES_N, "1 MiB for", id="source"),
        pytest.param(compiler, "MAX_IR_BYTES", 100, "kernel void k() {}", "its LLVM IR is larger", id="ir"),
        pytest.param(programs, "TIME_LIMIT", 0.5, doubling("", 40) + "M40", "limit of 0.5 s", id="time"),
        pytest.param(
            programs, "MEMORY_LIMIT", 1 << 27, doubling("1,", 26) + "constant int a[] = {M26};", "0.125 GiB",
            id="memory", marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it"),
        ),
    ],
)  # fmt: skip
def test_limits(owner, limit, value, text, words, monkeypatch):
    monkeypatch.setattr(owner, limit, value)
    start = time.monotonic()
    with pytest.raises(anyspv.UnsupportedError, match=words):
        anyspv.load(text=text)
    assert time.monotonic() - start < 30
