"""Apply rules to a module until the environment takes it, setting aside the kernels that no rule can help."""

from collections import defaultdict
from collections.abc import Iterable

from anyspv.environments.names import version_range, version_text
from anyspv.errors import UnsupportedError
from anyspv.spirv.grammar import Op, Version
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.spirv.module import Module
from anyspv.spirv.validate.repairs import repaired
from anyspv.transforms import layout
from anyspv.transforms.branches import has_constant_branch, prune_functions
from anyspv.transforms.declarations import Features, declared_by, provide, restate, restate_interfaces
from anyspv.transforms.editor import Declined
from anyspv.transforms.retarget.gaps import Gap, Survey, keys_of, offered_by
from anyspv.transforms.retarget.report import Effect, Finding, Report, Stage
from anyspv.transforms.retarget.rules import RULES, rule_for
from anyspv.transforms.retarget.rules.base import Rewriter, Rule
from anyspv.transforms.variants.decisions import EXTENSION, is_multi_target
from anyspv.transforms.variants.selector import Selector

_MAX_ROUNDS = 32  # what one rule writes may need another, but no chain is longer than four


def _lowest_version(survey: Survey, start: Version) -> Version:
    """The lowest version that keeps every feature which the environment has, in its core form if it has that.

    No hint is worth more than the version at the `start`.
    """
    versions, offered = sorted(survey.env.versions), offered_by(survey.env)
    for_hints = max((version for version in versions if version <= start), default=versions[0])
    kept, extensions = [], survey.declared.extensions & offered.extensions
    for need in survey.needs:
        rule = rule_for(keys_of(need))
        timeless = need._replace(last_version=None)
        ceiling = for_hints if rule and rule.effect == "dropped" else versions[-1]
        if (met := provide(timeless, ceiling, offered, survey.declared)) is not None:
            kept.append(timeless)
            extensions |= met.extensions
    allowed = Features(offered.capabilities, extensions)
    return next(version for version in versions if all(provide(need, version, allowed) is not None for need in kept))


class Fitting:
    def __init__(self, original: Module, survey: Survey) -> None:
        """`survey` is of the module to fit, which is `original` or some of its kernels."""
        self.original, self.env, self._survey = original, survey.env, survey
        self.findings: list[Finding] = []

    def run(self) -> Report:
        return Report(self.original, self.env.name, self._fit(self._survey.module), self.findings)

    def survey(self, module: Module) -> Survey:
        if module is not self._survey.module:
            self._survey = Survey(module, self.env)
        return self._survey

    def _note(self, effect: Effect, gap: Gap, stage: Stage, rule: str = "") -> None:
        self.findings.append(Finding(effect, gap.cause, gap.remedy, stage, gap.sites, rule))

    def _fit(self, start: Module) -> Module | None:
        faults, stage = self.survey(start).faults, Stage(start, self.original)
        for fault in faults:
            self._note("repaired", fault, stage, "faults")
        try:
            start = self._choose_variant(start)
        except UnsupportedError as error:
            self._note("refused", Gap((), error.cause, error.remedy, []), stage)
            return None
        stage = Stage(start, self.original)
        if unknown := self.survey(start).unknown_extensions():
            return self._set_aside(unknown, stage)
        if faults:  # declarations and interfaces are made good at the end, with all the others
            stage = Stage(repaired(start), self.original)
        for _ in range(_MAX_ROUNDS):
            live = stage.graph.keep(stage.graph.entries, stage.graph.exports())
            survey = self.survey(live)
            version = _lowest_version(survey, start.version)
            gaps = list(survey.gaps(version))
            if not gaps:
                fitted = restate_interfaces(restate(live, survey.needs, version, offered_by(self.env)), stage.graph)
                self._note_header(start, fitted)
                return fitted
            following = self._close(gaps, stage if live is stage.module else Stage(live, self.original), version)
            if following is None:
                return None
            stage = Stage(following, self.original)
        self._set_aside(gaps, Stage(live, self.original))
        return None

    def _choose_variant(self, module: Module) -> Module:
        if not is_multi_target(module):
            return module
        from anyspv.transforms.variants.catalogue import choose
        from anyspv.transforms.variants.specialize import specialized

        if EXTENSION in self.env.extensions:
            # This decides nothing, but drops the calls that no variant can make.
            return specialized(module, Selector.of(None, partial=True))
        chosen = specialized(module, Selector.of(self.env))
        choice = choose(module, self.env)
        if module.kernels and not chosen.kernels:
            cause = f"none of its kernels has a variant for {self.env.name}{f': {choice.reason}' if choice else ''}"
            raise UnsupportedError(cause, remedy="link in a variant for this device, or a base without conditions")
        gap = Gap((), "it holds function variants", f"kept {choice or 'the code whose conditions are true'}", [])
        self._note("adjusted", gap, Stage(chosen, self.original), "function-variants")
        return chosen

    def _close(self, gaps: list[Gap], stage: Stage, version: Version) -> Module | None:
        """One round: the first whole-module rule that applies, or all the others, or else the refusals."""
        claimed: dict[Rule | None, list[Gap]] = defaultdict(list)
        for gap in gaps:
            claimed[rule_for(gap.keys)].append(gap)
        edit = Rewriter(stage.module, self.env, version)
        stuck, edited = claimed[None], False
        for rule in filter(claimed.__contains__, RULES):
            if not rule.whole_module:
                for gap in claimed[rule]:
                    edited |= self._apply(rule, gap, edit, stage, stuck)
            elif not edited:
                return self._apply_to_module(rule, claimed[rule], edit, stage)
        if edited:
            return edit.finish()
        # Specialisation leaves such branches. Looking inside the functions takes long, so it is the last resort.
        if has_constant_branch(stage.module):
            gap = Gap((), "it branches on a constant", "removed the code that never runs", [])
            self._note("dropped", gap, stage, "dead-code")
            return prune_functions(stage.module)
        return self._set_aside(stuck, stage)

    def _apply(self, rule: Rule, gap: Gap, edit: Rewriter, stage: Stage, stuck: list[Gap]) -> bool:
        done, declined = [], defaultdict(list)
        for inst in gap.sites:
            if not edit.edited(inst):
                try:
                    if inst.op is Op.SpecConstantOp:
                        raise Declined("it is part of a constant expression")
                    rule.rewrite(inst, edit)
                    done.append(inst)
                except Declined as reason:
                    edit.discard()
                    declined[reason.why, reason.remedy].append(inst)
        for (why, remedy), sites in declined.items():
            stuck.append(Gap((), f"{gap.cause}; {why}", remedy or gap.remedy, sites))
        if done:
            self._note(rule.effect, gap._replace(remedy=rule.summary, sites=done), stage, rule.name)
        return bool(done)

    def _apply_to_module(self, rule: Rule, gaps: list[Gap], edit: Rewriter, stage: Stage) -> Module | None:
        try:
            module: Module = rule.rewrite(edit)
        except Declined as reason:
            cause = f"{gaps[0].cause}; {reason.why}"
            return self._set_aside([Gap((), cause, reason.remedy or gaps[0].remedy, reason.sites)], stage)
        sites = [inst for gap in gaps for inst in gap.sites]
        self._note(rule.effect, gaps[0]._replace(remedy=rule.summary, sites=sites), stage, rule.name)
        return module

    def _set_aside(self, gaps: Iterable[Gap], stage: Stage) -> Module | None:
        """Refuse the gaps, and go on without the kernels and exports that reach them. None if nothing is left."""
        graph = stage.graph
        lost: set[Id] = set()
        for gap in gaps:
            lost |= graph.dependents(gap.sites)
            if graph.entries and not stage.kernels(gap.sites):
                self._note(
                    "dropped", gap._replace(remedy="removed the export, which no kernel uses"), stage, "dead-code"
                )
            else:
                self._note("refused", gap, stage)
        entries = [entry for entry in graph.entries if layout.entry_function(entry) not in lost]
        exports = graph.exports() - lost
        if NO_ID in lost or not (entries if graph.entries else exports):
            return None
        return graph.keep(entries, exports)

    def _note_header(self, before: Module, after: Module) -> None:
        stage, name = Stage(before, self.original), self.env.name
        if after.version != before.version:
            cause = f"it is SPIR-V {version_text(before.version)}"
            if before.version not in self.env.versions:
                cause += f", and {name} takes {version_range(self.env.versions)}"
            remedy = f"written as SPIR-V {version_text(after.version)}, the lowest that suffices"
            self._note("adjusted", Gap((), cause, remedy, []), stage, "version")
        old, new = (declared.capabilities | declared.extensions for declared in map(declared_by, (before, after)))
        changes = [
            f"{verb} {', '.join(sorted(names))}"
            for verb, names in (("removed", old - new), ("added", new - old))
            if names
        ]
        if changes:
            cause = "its capabilities and extensions differ from what the fitted code uses"
            self._note("adjusted", Gap((), cause, "; ".join(changes), []), stage, "declarations")
        if dead := [before.definitions[function] for function in before.functions if function not in after.functions]:
            cause = "no kernel or export that stays calls this function"
            self._note("dropped", Gap((), cause, "removed as dead code", dead), stage, "dead-code")
