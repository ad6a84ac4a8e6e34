"""Write the body of one LLVM function as text. Values are their names; llvmlite.ir is several times slower."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

Case = tuple[str, Callable[[], Sequence[str]]]


def vector_of(type_: str, width: int) -> str:
    return f"<{width} x {type_}>"


def constant_vector(type_: str, values: Iterable[int | str]) -> str:
    return f"<{', '.join(f'{type_} {value}' for value in values)}>"


class Builder:
    def __init__(self) -> None:
        self._prologue: list[str] = []
        self._lines: list[str] = []
        self._count = 0
        self.block = "%entry"

    def text(self) -> str:
        return "\n".join(["entry:", *self._prologue, *self._lines])

    def fresh(self) -> str:
        """A name for a value or a block."""
        self._count += 1
        return f"%v{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def value(self, instruction: str) -> str:
        name = self.fresh()
        self._lines.append(f"{name} = {instruction}")
        return name

    def on_entry(self, instruction: str) -> str:
        name = self.fresh()
        self._prologue.append(f"{name} = {instruction}")
        return name

    def variable(self, type_: str) -> str:
        return self.on_entry(f"alloca {type_}")

    def load(self, type_: str, address: str) -> str:
        return self.value(f"load {type_}, ptr {address}")

    def store(self, type_: str, value: str, address: str) -> None:
        self.do(f"store {type_} {value}, ptr {address}")

    def offset(self, address: str, amount: str | int) -> str:
        return self.value(f"getelementptr i8, ptr {address}, i64 {amount}") if amount != 0 else address

    def select(self, condition: str, type_: str, yes: str, no: str) -> str:
        return yes if condition == "true" else self.value(f"select i1 {condition}, {type_} {yes}, {type_} {no}")

    def splat(self, type_: str, scalar: str, width: int) -> str:
        if scalar[0] != "%":
            return f"splat ({type_} {scalar})"
        whole = vector_of(type_, width)
        first = self.value(f"insertelement {whole} poison, {type_} {scalar}, i32 0")
        return self.value(f"shufflevector {whole} {first}, {whole} poison, {vector_of('i32', width)} zeroinitializer")

    def shuffle(self, whole: str, first: str, second: str, picks: Sequence[int]) -> str:
        indices = f"{vector_of('i32', len(picks))} {constant_vector('i32', picks)}"
        return self.value(f"shufflevector {whole} {first}, {whole} {second}, {indices}")

    def fold(self, op: str, type_: str, values: Iterable[str]) -> str:
        result, *rest = values
        for value in rest:
            result = self.value(f"{op} {type_} {result}, {value}")
        return result

    def all_of(self, conditions: Iterable[str]) -> str:
        return self.fold("and", "i1", [one for one in dict.fromkeys(conditions) if one != "true"] or ["true"])

    def start(self, label: str) -> None:
        self._lines.append(f"{label[1:]}:")
        self.block = label

    def jump(self, label: str) -> None:
        self.do(f"br label {label}")

    def branch(self, condition: str, yes: str, no: str, odds: tuple[int, int] | None = None) -> None:
        weights = f', !prof !{{!"branch_weights", i32 {odds[0]}, i32 {odds[1]}}}' if odds else ""
        self.do(f"br i1 {condition}, label {yes}, label {no}{weights}")

    def first_that_holds(self, cases: Sequence[Case], type_: str) -> list[str]:
        """Run the first case whose condition holds, and merge what they give. Earlier ones are likelier."""
        outcomes: list[tuple[Sequence[str], str]] = []
        end = self.fresh()
        for condition, action in cases:
            if condition == "true" and not outcomes:
                return list(action())
            yes, no = self.fresh(), self.fresh()
            if condition != "true":
                self.branch(self.value(f"freeze i1 {condition}"), yes, no, (50, 1))
                self.start(yes)
            outcomes.append((action(), self.block))
            self.jump(end)
            if condition == "true":
                break
            self.start(no)
        self.start(end)
        merges = zip(*([f"[{value}, {block}]" for value in values] for values, block in outcomes), strict=True)
        return [self.value(f"phi {type_} {', '.join(merge)}") for merge in merges]

    @contextmanager
    def count(self, start: str | int, end: str | int, step: int = 1) -> Iterator[str]:
        """A loop over an i64, which runs at least once."""
        body, latch, after, following, before = self.fresh(), self.fresh(), self.fresh(), self.fresh(), self.block
        self.jump(body)
        self.start(body)
        index = self.value(f"phi i64 [{start}, {before}], [{following}, {latch}]")
        yield index
        self.jump(latch)
        self.start(latch)
        self.do(f"{following} = add nuw nsw i64 {index}, {step}")
        self.branch(self.value(f"icmp ult i64 {following}, {end}"), body, after)
        self.start(after)
