"""Compute constant expressions by instructions, and read built-in variables by calls."""

from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant, poison
from anyspv.llvm.ir.model import Function, Instruction, Module, Value, Variable
from anyspv.llvm.ir.types import lanes, scalar
from anyspv.transforms.builtin_calls.names import MASKS

BUILT_IN = "@__spirv_BuiltIn"
_READ_WHOLE = {f"{BUILT_IN}{mask.name}{ending}" for mask in MASKS.values() for ending in ("", "KHR")}


def _is_expression(value: Value) -> bool:
    made = value.made
    return made is not None and (made.op not in ("aggregate", "splat") or any(map(_is_expression, made.operands)))


class _Unfolder(Builder):
    """No constant expression can trap, so each is computed once, at the start of the function."""

    def __init__(self, module: Module) -> None:
        super().__init__(module, "anyspv.constant.")
        self._known: dict[str, Value] = {}

    def operand(self, value: Value) -> Value:
        if not (_is_expression(value) or self._built_in(value)):
            return value
        if (key := str(value)) not in self._known:
            self._known[key] = self._unfold(value)
        return self._known[key]

    def _built_in(self, value: Value) -> Variable | None:
        return self.llvm.variables.get(value.name) if value.name.startswith(BUILT_IN) else None

    def _unfold(self, value: Value) -> Value:
        if variable := self._built_in(value):  # the writer sees through this cast
            self.store(self._read(variable), copy := self.alloca(variable.type))
            return self.cast("addrspacecast", copy, value.type)
        assert value.made
        parts = [self.operand(part) for part in value.made.operands]
        if value.made.op == "splat":
            return self.splat(parts[0], lanes(value.type))
        if value.made.op != "aggregate":
            self.code.append(inst := value.made._replace(operands=parts, name=self.fresh()))
            return inst.result
        whole = poison(value.type)
        for at, part in enumerate(parts):
            whole = self.insert(whole, part, at) if lanes(value.type) else self.with_member(whole, part, at)
        return whole

    def _read(self, variable: Variable) -> Value:
        symbol, count = variable.symbol, lanes(variable.type)
        if not count or symbol in _READ_WHOLE:
            return self.call(variable.type, symbol)
        return self.join([self.call(scalar(variable.type), symbol, [constant("i32", at)]) for at in range(count)])

    def instruction(self, inst: Instruction) -> Instruction:
        variable = self._built_in(inst.address) if inst.op == "load" else None
        if variable and variable.type == inst.type:
            return Instruction("bitcast", inst.type, [self._read(variable)], inst.name)
        return inst._replace(operands=[self.operand(value) for value in inst.operands])


def unfold_expressions(module: Module, function: Function) -> None:
    f = _Unfolder(module)
    for _, code in function.blocks:
        for at, inst in enumerate(code):
            if any(value.made or value.name[0] == "@" for value in inst.operands):
                code[at] = f.instruction(inst)
    function.blocks[0].code[:0] = f.take_prologue() + f.code
