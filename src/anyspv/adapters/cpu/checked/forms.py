"""A kernel's one checked form, which serves any launch."""

from typing import NamedTuple

from anyspv.codegen.abi import form as forms
from anyspv.codegen.abi.layout import Layout
from anyspv.codegen.checked.protocol import Checks
from anyspv.codegen.cpu.plan import Plan
from anyspv.codegen.cpu.target import host_target
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature


class CheckedForm(NamedTuple):
    code: bytes
    layout: Layout
    plan: Plan
    checks: Checks


def checked_form(module: Module, signature: Signature, width: int | None) -> CheckedForm:
    def make() -> forms.Form:
        from anyspv.codegen.checked.compiler import compile_checked

        return compile_checked(module, signature, host_target(), width)

    key = ("cpu checked", module.digest, signature.name, repr((module.source, width, host_target())))
    code, layout, _, details = forms.cached(key, make)
    return CheckedForm(code, layout, Plan.from_json(details["plan"]), Checks.from_json(details["checks"]))
