"""What `load` says about things that are not 64-bit kernels, and how kernels are named."""

import pytest
from support.kernels import kernel, kernel_text

import anyspv
from anyspv.spirv.assembler import assemble
from anyspv.spirv.names import display_name, find_kernel
from anyspv.spirv.parsing import parse
from anyspv.spirv.validate import validate


def shader(model):
    return bytes(assemble(f'OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint {model} %main "main"'))


@pytest.mark.parametrize(
    ("data", "what"),
    [
        (b"", "empty"),
        (b"\r\n", "empty"),
        (b"\x03\x02", "unknown binary data"),
        (bytes(64), "unknown binary data that starts with 00 00 00 00"),
        (b"\x7fELF\x02\x01\x01\0", "ELF.*anyspv extract"),
        (b"PK\x03\x04\0\0", "ZIP archive"),
        (b"BC\xc0\xde\x35\x14\0\0", "LLVM bitcode"),
        (b'; ModuleID = "k"\ntarget triple = "spir64"\n', "LLVM IR text"),
        (b"// y += x\n__kernel void add(__global int *y) {}", "OpenCL C source"),
        (b"__global__ void add(int *y) {}", "CUDA or HIP"),
        (b"#version 450\nvoid main() {}", "GLSL"),
        (b"version https://git-lfs.example/spec/v1\n", "Git LFS"),
        (b"; only a comment\n", "does not start with a SPIR-V instruction"),
        pytest.param(kernel_text().encode("utf-16"), "UTF-16.*save it as UTF-8", id="utf-16"),
        pytest.param(shader("Fragment"), r"graphics shader \(Fragment\)", id="fragment"),
        pytest.param(shader("GLCompute"), "Vulkan or OpenGL compute shader", id="compute"),
        pytest.param(kernel_text().replace("Physical64", "Logical").encode(), "Logical OpenCL", id="logical"),
    ],
)
def test_a_foreign_file_is_called_what_it_is(data, what):
    with pytest.raises(anyspv.Error, match=rf"(?s)input\.spv.*{what}"):
        validate(parse(data, "input.spv"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (7, "not a module"),
        (None, "no module"),
        ("no such file", "cannot read"),
        (".", "cannot read"),
        ("a\nb", "path"),
    ],
)
def test_what_is_no_file(source, message):
    with pytest.raises(anyspv.ArgumentError, match=message):
        anyspv.load(source)


def test_parameter_names_recorded_in_a_string_win():
    module = kernel(parameters="int a, int b", name="k.1", modes='%s = OpString "kernel_arg_name.k.1.count,,"')
    assert [parameter.name for parameter in anyspv.load(module).kernels["k.1"].parameters] == ["count", "b"]


NAMES = {
    "_ZTSN2ns10add_kernelIffEE": "ns::add_kernel<float, float>",
    "_ZTSN2ns10add_kernelIddEE": "ns::add_kernel<double, double>",
    "_Z5scalePfi": "scale(float*, int)",
    "scale_rows": "scale_rows",
    "_Zbroken": "_Zbroken",
}
MANY = kernel(name="sum", modes="\n".join(f'OpEntryPoint Kernel %main "{name}"' for name in NAMES))


def test_names_are_demangled():
    assert {name: display_name(name) for name in NAMES} == NAMES


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("_Z1f" + "P" * 50_000 + "i", id="deep"),
        pytest.param(
            "_Z1f1AIiE" + "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"), id="doubling"
        ),
    ],
)
def test_a_name_too_large_to_demangle_stays_as_it_is(name):
    assert display_name(name) == name


@pytest.mark.parametrize(
    ("text", "name"),
    [
        pytest.param("sum", "sum", id="exact"),
        pytest.param("ns::add_kernel<float,float>", "_ZTSN2ns10add_kernelIffEE", id="other-spacing"),
        pytest.param("double", "_ZTSN2ns10add_kernelIddEE", id="part"),
        pytest.param("kernelIdd", "_ZTSN2ns10add_kernelIddEE", id="mangled-part"),
        pytest.param("scale", "_Z5scalePfi", id="identifier-beats-part"),
        pytest.param("ROWS", "scale_rows", id="other-case"),
    ],
)
def test_a_unique_part_selects_a_kernel(text, name):
    assert find_kernel(MANY, text).name == name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("add_kernel", "part of 2.*<float, float>.*<double, double>"),
        ("scale_rose", "no kernel named 'scale_rose'.*did you mean.*scale_rows"),
        ("qqq", "name one of.*sum"),
        (None, "it has 6 kernels"),
        (["sum"], "named by a str"),
    ],
)
def test_a_miss_suggests_names(text, message):
    with pytest.raises(anyspv.ArgumentError, match="(?s)" + message):
        find_kernel(MANY, text)


def test_an_only_kernel_needs_no_name():
    assert find_kernel(kernel(name="only")).name == "only"


def test_zeros_after_the_last_function_are_left_out():
    binary = bytes(anyspv.load(kernel_text().encode()))
    assert bytes(anyspv.load(binary + bytes(400))) == binary
    for damaged in (binary[:-4] + bytes(400), binary + bytes(8) + b"\1\0\0\0"):
        with pytest.raises(anyspv.InvalidModuleError, match="zero words"):
            anyspv.load(damaged)
