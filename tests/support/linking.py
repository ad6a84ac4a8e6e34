"""Small modules to link, in which every function leaves a trace of having run.

    unit("base", {"main": (1, "f"), "f": (2,)})

`main` is the kernel. Each function appends its tag to the trace as one more digit, and then makes its calls. One that
is called and not defined is imported. Names that start with "v" return nothing; the others return their tag, which
the caller appends as well.
"""

import numpy as np

import anyspv
from anyspv.spirv.assembler import assemble
from support.kernels import kernel_text

MODULUS = 1 << 64


def _result(name):
    return "void" if name.startswith("v") else "long"


def _body(name, tag, *calls):
    def append(step, value):
        at = f"%{name}_{step}"
        return [
            f"{at}_old = OpLoad %long %{name}_trace",
            f"{at}_up = OpIMul %long {at}_old %long_10",
            f"{at}_new = OpIAdd %long {at}_up {value}",
            f"OpStore %{name}_trace {at}_new",
        ]

    lines = append("tag", f"%long_{tag}")
    for n, callee in enumerate(calls):
        lines.append(f"%{name}_call{n} = OpFunctionCall %{_result(callee)} %{callee} %{name}_trace")
        lines += append(n, f"%{name}_call{n}") if _result(callee) == "long" else []
    return lines


def unit_text(functions, linkage="Export", kernel="main", declarations="", annotations="", **parts):
    called = {callee for _, *calls in functions.values() for callee in calls}
    code, marks = [], [annotations]
    for name in [*sorted(called - functions.keys()), *(name for name in functions if name != "main")]:
        code += [f"%{name} = OpFunction %{_result(name)} None %fn_{_result(name)}"]
        code += [f"%{name}_trace = OpFunctionParameter %global_long"]
        if name in functions:
            ending = "OpReturn" if _result(name) == "void" else f"OpReturnValue %long_{functions[name][0]}"
            code += [f"%{name}_entry = OpLabel", *_body(name, *functions[name]), ending]
        code += ["OpFunctionEnd"]
        marks.insert(0, f'OpName %{name} "{name}"')
        if kind := linkage if name in functions else "Import":
            marks.append(f'OpDecorate %{name} LinkageAttributes "{name}" {kind}')
    text = kernel_text(
        "\n".join(_body("main", *functions["main"])) if "main" in functions else "",
        "global_long main_trace",
        declarations=f"%fn_long = OpTypeFunction %long %global_long\n{declarations}",
        annotations="\n".join(marks),
        functions="\n".join(code).replace("%fn_void", "%main_type"),
        extensions=[*parts.pop("extensions", ()), *["SPV_KHR_linkonce_odr"] * (linkage == "LinkOnceODR")],
        name=kernel,
        **parts,
    )
    if "main" not in functions:
        lines = text.partition("%main = OpFunction")[0].splitlines()
        text = "\n".join(line for line in lines if "%main " not in line and "%main_trace" not in line)
    return text


def unit(name, functions, version=None, **parts):
    return anyspv.load(assemble(unit_text(functions, **parts), f"{name}.spv", version))


def expected_trace(functions):
    def digits(name):
        tag, *calls = functions[name]
        yield tag
        for callee in calls:
            yield from digits(callee)
            yield from [functions[callee][0]] * (_result(callee) == "long")

    return int("".join(map(str, digits("main")))) % MODULUS


def trace(module, kernel="main", **options):
    result = np.zeros(1, np.uint64)
    anyspv.build(module, **options)[kernel](result, global_size=1)
    return int(result[0])


def opcodes(module):
    return [inst.op.name for inst in module.instructions]
