"""Retarget a test kernel, check the result, and run it before and after.

The rules' tests run on `cpu`. ANYSPV_TEST_RULES_ON="opencl:intel opencl:portable" runs them on drivers instead.
"""

import os
import shutil
from dataclasses import replace

import numpy as np

import anyspv
from anyspv.environments.policy import apply_policy
from anyspv.spirv.parsing import parse
from support.devices import open_device
from support.elementwise import type_name
from support.kernels import kernel
from support.outside import spirv_val

DEVICES = os.environ.get("ANYSPV_TEST_RULES_ON", "cpu").split()


def target(max_version="1.0", extensions="-all", without=(), **fields):
    """Everything known, less newer versions, extensions, and the capabilities `without`."""
    env = apply_policy(anyspv.environment("all"), max_version=max_version, extensions=[extensions])
    return replace(env, capabilities=env.capabilities - set(without), **fields)


def fitted(module, env, *rules):
    """The retargeted module, once it is shown to be valid, to fit, and to have needed these rules."""
    report = anyspv.check(module, env)
    result = anyspv.load(parse(bytes(report.require(everything=True))))
    assert set(rules) <= {finding.rule for finding in report.findings}
    assert anyspv.check(result, env).verdict == "runs as is"
    if shutil.which("spirv-val"):
        spirv_val(result)
    return result


def results(module, env, rules, *arguments, **sizes):
    """The first argument after each launch: on each device, before and after retargeting."""
    for version in (module, fitted(module, env, *rules.split())):
        for name in DEVICES:
            copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
            as_bytes = [each.reshape(-1).view(np.uint8) if isinstance(each, np.ndarray) else each for each in copies]
            anyspv.build(version, device=open_device(name))["main"](*as_bytes, **sizes)
            yield copies[0]


def assert_same(got, expected):
    """Bit for bit, except that any NaN will do for a NaN."""
    np.testing.assert_array_equal(got, expected)
    if got.dtype.kind == "f":
        np.testing.assert_array_equal(*(np.signbit(each)[~np.isnan(expected)] for each in (got, expected)))


def assert_computes(expected, body, inputs, rules, env=None, local_size=None, **parts):
    """Each work-item loads its row of the inputs as %a, %b, ..., and `body` computes its row of `expected` as %r."""
    arrays = {"r": np.zeros_like(expected)} | dict(zip("abcd", map(np.ascontiguousarray, inputs), strict=False))
    lines = []
    for name, array in arrays.items():
        lines.append(f"%{name}_at = OpInBoundsPtrAccessChain %global_{type_name(array)} %{name}_all_rows %gid")
        lines += [f"%{name} = OpLoad %{type_name(array)} %{name}_at"] * (name != "r")
    parameters = ", ".join(f"global_{type_name(array)} {name}_all_rows" for name, array in arrays.items())
    variables = parts.pop("variables", "")
    module = kernel("\n".join([variables, *lines, body, "OpStore %r_at %r"]), parameters, **parts)
    sizes = {"global_size": len(expected), "local_size": local_size}
    for got in results(module, env or target(), rules, *arrays.values(), **sizes):
        assert_same(got, expected)


def uses(*names):
    """Keywords for `kernel` that declare these capabilities and extensions."""
    return {
        "capabilities": [name for name in names if not name.startswith("SPV_")],
        "extensions": [name for name in names if name.startswith("SPV_")],
    }
