"""Link modules that have variants already.

A world is a set of devices that all get the same code. Each world's plain modules are linked, and the results become
the variants of one module, in which equal functions are again stored once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from anyspv.errors import UnsupportedError
from anyspv.spirv.grammar import Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.link.conditions import Condition, all_of, any_of
from anyspv.transforms.link.units import Unit
from anyspv.transforms.link.writer import UnresolvedError
from anyspv.transforms.variants.decisions import Conditions, is_multi_target, logic
from anyspv.transforms.variants.selector import TESTS, Selector, Truth
from anyspv.transforms.variants.specialize import specialized
from anyspv.transforms.variants.spirv_link_faults import mended

MAX_CASES = 1024

Answers = Mapping[Condition, bool]  # to some of the tests that a device is put to


class Case(NamedTuple):
    answers: Answers
    names: tuple[str, ...]  # of the variants that apply
    modules: tuple[Module | None, ...]  # None where one has nothing for such a device


class _Splitter:
    def __init__(self, module: Module) -> None:
        self._conditions = Conditions(mended(module))
        self._module, self._plain = self._conditions.module, dict[tuple[Truth, ...], Module | None]()
        self._inputs = [inst for inst in self._conditions.constants.values() if inst.id in self._conditions.inputs]

    def _evaluate(self, answers: Answers) -> dict[Id, bool | Condition]:
        """Each constant's truth, or else a test that it waits for."""
        values: dict[Id, bool | Condition] = {}
        for inst in self._inputs:
            op, operands = logic(inst)
            known = [values[operand] for operand in operands]
            if inst.op in TESTS:
                values[inst.id] = answers.get(test := Condition(inst.op, inst.operands), test)
            elif inst.op in (Op.ConstantTrue, Op.ConstantFalse):
                values[inst.id] = inst.op is Op.ConstantTrue
            elif op is None:
                cause = "a variant's condition depends on it, and not only on the device"
                raise self._module.error(
                    UnsupportedError, inst, cause, "set it first, by `anyspv specialize --partial`"
                )
            elif op is Op.LogicalNot:
                values[inst.id] = not known[0] if isinstance(known[0], bool) else known[0]
            elif (decisive := op is Op.LogicalOr) in known:
                values[inst.id] = decisive
            else:
                values[inst.id] = next((each for each in known if not isinstance(each, bool)), not decisive)
        return values

    def _specialised(self, values: Mapping[Id, bool | Condition]) -> Module | None:
        def decided(inst: Instruction) -> Instruction:
            return inst._replace(op=Op.ConstantTrue if values[inst.id] is True else Op.ConstantFalse, operands=())

        module = self._module.rewritten(
            decided(inst) if inst.op in TESTS else inst for inst in self._module.instructions
        )
        try:
            return specialized(module, Selector.of(None))
        except UnsupportedError:
            return None

    def split(self, case: Case) -> Iterator[Case]:
        values = self._evaluate(case.answers)
        truths = tuple(values[condition] for condition in self._conditions.used)
        if test := next((each for each in truths if not isinstance(each, bool)), None):
            for answer in (True, False):
                yield from self.split(case._replace(answers={**case.answers, test: answer}))
            return
        if (key := tuple(map(bool, truths))) not in self._plain:
            self._plain[key] = self._specialised(values)
        names = [self._module.names[each] for each in values if values[each] is True and each in self._module.names]
        yield Case(case.answers, (*case.names, *names), (*case.modules, self._plain[key]))


def _with(module: Module, cases: Sequence[Case]) -> list[Case]:
    """The cases, split as far as this module needs, and each with its part of it."""
    if not is_multi_target(module):
        return [case._replace(modules=(*case.modules, module)) for case in cases]
    splitter, found = _Splitter(module), list[Case]()
    for each in (part for case in cases for part in splitter.split(case)):
        found.append(each)
        _check_count(found)
    return found


def _check_count(cases: Sequence[Case]) -> None:
    if len(cases) > MAX_CASES:
        cause = f"their conditions tell over {MAX_CASES} kinds of device apart"
        raise UnsupportedError(cause, remedy="link the modules that they were made from")


def _linked_cases(units: Sequence[Unit], link: Callable[[Sequence[Unit]], Module]) -> list[Case]:
    """Each has one module. Devices that lack a function which only variants define get none, as in a first link."""
    cases = [Case({}, (), ())]
    for unit in units:
        cases = _with(unit.module, cases)
    alike = defaultdict(list)
    for case in cases:
        alike[tuple(map(id, case.modules))].append(case)
    found, failures = list[Case](), list[UnresolvedError]()
    for group in alike.values():
        present = [replace(unit, module=own) for unit, own in zip(units, group[0].modules, strict=True) if own]
        emptied = [case._replace(modules=()) for case in group]
        try:
            found += _with(link(present), emptied) if present else emptied
        except UnresolvedError as error:
            found, failures = found + emptied, [*failures, error]
        _check_count(found)
    if failures and not any(any(case.modules) for case in found):
        raise failures[0]
    return found


def _condition(own: Sequence[Answers], others: Sequence[Answers]) -> Condition | None:
    """True in just the first cases, with no test that it can do without. None if that is everywhere."""
    terms = []
    for answers in map(dict, own):
        for test in list(answers):
            rest = answers.items() - {(test, answers[test])}
            if all(any(other.get(each, truth) != truth for each, truth in rest) for other in others):
                del answers[test]
        terms.append([test if truth else Condition(Op.LogicalNot, (test,)) for test, truth in answers.items()])
    return any_of(map(all_of, terms)) if all(terms) else None


def worlds(units: Sequence[Unit], link: Callable[[Sequence[Unit]], Module]) -> list[tuple[Module, Condition | None]]:
    """What `link` makes of the units in each world, named after the variants that it has, and the world's condition."""
    cases, alike = _linked_cases(units, link), defaultdict(list)
    for case in cases:
        if module := next(filter(None, case.modules), None):
            alike[module.digest].append((case, module))
    found = []
    for pairs in alike.values():
        (first, module), own = pairs[0], [case.answers for case, _ in pairs]
        name = " + ".join(name for name in dict.fromkeys(first.names) if name != "base") or "base"
        others = [case.answers for case in cases if case.answers not in own]
        found.append((Module(module.header, module.instructions, name), _condition(own, others)))
    return found
