"""Compiling ahead of time, with no driver."""

import json

import pytest
from support.kernels import kernel
from support.outside import YARDSTICK, spirv_val

import anyspv
from anyspv.codegen.vulkan.shader import compile_shader
from anyspv.environments.vulkan import DOUBLES, REQUIRED
from anyspv.spirv.module import Module


def compiled(path, *env):
    module = anyspv.load(YARDSTICK / path)
    return compile_shader(module, *module.kernels, *env)


@pytest.mark.parametrize("path", sorted(YARDSTICK.glob("kernels/*.spv")), ids=lambda path: path.stem)
def test_the_yardstick_needs_no_feature_that_it_does_not_ask_for(path):
    code, _, _, layout = compiled(path)

    assert set(layout["features"]) == (REQUIRED | DOUBLES if "Float64" in anyspv.load(path).capabilities else REQUIRED)
    assert "Kernel" not in Module.from_binary(code).capabilities
    spirv_val(code, "vulkan1.2")


def test_the_layout_describes_the_launch():
    layout = compiled("edges/kernels/generic_pointers.spv").details

    assert json.loads(json.dumps(layout)) == layout
    assert [(p["kind"], p["offset"]) for p in layout["parameters"]] == [("buffer", 0), ("buffer", 8), ("local", 16)]
    assert layout["launch_values"]["first_id.0"] in range(24, layout["block"]["bytes"], 8)
    assert not layout["block"]["spilled"]


@pytest.mark.parametrize(("profile", "fits"), [("vulkan1.2", False), ("Vulkan 1.3", False), ("vulkan1.2+fp64", True)])
def test_a_profile_predicts_whether_doubles_compile(profile, fits):
    path, env = "edges/kernels/every_scalar.spv", anyspv.environment(profile)

    assert anyspv.check(anyspv.load(YARDSTICK / path), env).ok == fits
    if fits:
        assert "shaderFloat64" in compiled(path, env).details["features"]
    else:
        with pytest.raises(anyspv.UnsupportedError, match="shaderFloat64"):
            compiled(path, env)


@pytest.mark.parametrize(("space", "count"), [("local", 5000), ("private", 200_000)])
def test_variables_beyond_the_limits_are_refused(space, count):
    variable = f"%array = OpVariable %{space}_array{count}_int {'Workgroup' if space == 'local' else 'Function'}"
    body = f"%at = OpAccessChain %{space}_int %array %gid\nOpStore %at %int_1 Volatile"
    module = kernel(body, declarations=variable) if space == "local" else kernel(f"{variable}\n{body}")

    with pytest.raises(anyspv.UnsupportedError, match=f"kernel main\n.*its {space} variables take {4 * count} bytes"):
        compile_shader(module, "main", anyspv.environment("vulkan1.2"))
