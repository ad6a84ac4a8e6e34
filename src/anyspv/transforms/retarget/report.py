"""What fitting a module to an environment did, or why it could not."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from anyspv.errors import UnsupportedError, printable
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.names import display_name
from anyspv.transforms.dead_code import UseGraph

Effect = Literal["emulated", "dropped", "repaired", "adjusted", "refused"]
Verdict = Literal["runs as is", "runs after retargeting", "cannot run"]


class Stage:
    """The module as it stood at one step, which tells where a finding lies. Nothing is worked out until asked for."""

    def __init__(self, module: Module, original: Module) -> None:
        self.module, self.original = module, original

    @cached_property
    def graph(self) -> UseGraph:
        return UseGraph(self.module)

    @cached_property
    def _names(self) -> Mapping[Id, list[str]]:
        names = defaultdict(list)
        for entry in self.module.entry_points:
            names[entry.function].append(entry.name)
        return names

    def place(self, inst: Instruction) -> str:
        """In the user's own file, if the instruction came from there."""
        before = self.original.definitions.get(inst.id, inst)
        return self.original.place(before if before.op is inst.op else inst)

    def kernels(self, sites: Sequence[Instruction]) -> tuple[str, ...]:
        nodes = self.graph.dependents(sites) if sites else {NO_ID}
        functions = self._names.keys() if NO_ID in nodes else self._names.keys() & nodes
        return tuple(sorted({name for function in functions for name in self._names[function]}))


class Finding:
    """One cause, and all the instructions that share it.

    `remedy` says what retargeting does about it or, for a refusal, what the user can do.
    """

    def __init__(
        self, effect: Effect, cause: str, remedy: str, stage: Stage, sites: Sequence[Instruction] = (), rule: str = ""
    ) -> None:
        self.effect, self.cause, self.remedy, self.rule = effect, cause, remedy, rule
        self._stage, self._sites = stage, sites

    @property
    def count(self) -> int:
        """How many instructions; 0 for a finding about the module as a whole."""
        return len(self._sites)

    @property
    def instruction(self) -> str:
        """The first of them, with its place."""
        return self._stage.place(self._sites[0]) if self._sites else self._stage.original.source

    @cached_property
    def kernels(self) -> tuple[str, ...]:
        """The kernels that reach any of them."""
        return self._stage.kernels(self._sites)

    def error(self) -> UnsupportedError:
        return UnsupportedError(self.cause, place=self.instruction, remedy=self.remedy)

    def as_json(self) -> dict[str, Any]:
        fields = ("effect", "rule", "instruction", "count", "kernels", "cause", "remedy")
        return {name: list(self.kernels) if name == "kernels" else getattr(self, name) for name in fields}

    def __str__(self) -> str:
        return _finding_text(self.as_json())

    def __repr__(self) -> str:
        return f"<Finding {self.effect}: {self.cause}>"


def _finding_text(finding: Mapping[str, Any]) -> str:
    """A finding for people to read, from its JSON form."""
    more = f" (and {finding['count'] - 1} more)" if finding["count"] > 1 else ""
    lines = [f"{finding['effect']}: {finding['instruction']}{more}"]
    if finding["count"] and (kernels := finding["kernels"]):
        others = f" and {len(kernels) - 3} more" if len(kernels) > 3 else ""
        lines.append(f"  kernel: {', '.join(display_name(name)[:100] for name in kernels[:3])}{others}")
    lines += [f"  cause: {finding['cause']}", f"  remedy: {finding['remedy']}"]
    return printable("\n".join(lines))


def report_text(report: Mapping[str, Any]) -> str:
    heading = printable(f"{report['module']} on {report['environment']}: {report['verdict']}")
    return "\n".join([heading, *map(_finding_text, report["findings"])])


class Report:
    """`module` is the fitted module, without the kernels that cannot run; None if that leaves nothing."""

    def __init__(self, original: Module, environment: str, module: Module | None, findings: Sequence[Finding]) -> None:
        self._original, self.environment, self.module, self.findings = original, environment, module, tuple(findings)
        self._refusals = [finding for finding in findings if finding.effect == "refused"]

    @property
    def ok(self) -> bool:
        """Whether every kernel runs, with or without retargeting."""
        return not self._refusals

    @property
    def verdict(self) -> Verdict:
        if not self.ok:
            return "cannot run"
        return "runs as is" if self.module is self._original else "runs after retargeting"

    @cached_property
    def refused(self) -> Mapping[str, UnsupportedError]:
        """Each kernel that cannot run, with the first reason."""
        errors: dict[str, UnsupportedError] = {}
        for finding in reversed(self._refusals):
            errors |= dict.fromkeys(finding.kernels, finding.error())
        return errors

    def require(self, *, everything: bool = False) -> Module:
        """The fitted module. Raises the first refusal if there is none, or if `everything` must fit and does not."""
        if self.module is None or (everything and not self.ok):
            raise self._refusals[0].error()
        return self.module

    def as_json(self, *, refusals_only: bool = False) -> dict[str, Any]:
        return {
            "module": self._original.source,
            "environment": self.environment,
            "ok": self.ok,
            "verdict": self.verdict,
            "refused_kernels": sorted(self.refused),
            "findings": [finding.as_json() for finding in (self._refusals if refusals_only else self.findings)],
        }

    def __str__(self) -> str:
        return report_text(self.as_json())

    def __repr__(self) -> str:
        return f"<Report {self._original.source!r} on {self.environment}: {self.verdict}>"
