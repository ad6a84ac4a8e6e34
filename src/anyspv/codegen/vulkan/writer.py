"""Write the shader for a function of the kernel IR."""

from collections.abc import Callable, Mapping
from functools import cache, partial

from anyspv.codegen import ir
from anyspv.codegen.abi.fields import Field
from anyspv.codegen.ir import Access, Block, Function, Node
from anyspv.codegen.ir.normalise import normalise
from anyspv.codegen.vulkan import atomics, integers, memory, structure
from anyspv.codegen.vulkan.builder import Builder, Cell, Value, select
from anyspv.codegen.vulkan.integers import holder
from anyspv.codegen.vulkan.layout import ENTRY_POINT, LOCAL_ALIGNMENT, Constant, Placement
from anyspv.codegen.vulkan.memory import LOCAL_TAG, PRIVATE_TAG, Region
from anyspv.codegen.vulkan.operations import OPERATIONS
from anyspv.codegen.vulkan.spaces import home_of, resolve_spaces
from anyspv.codegen.vulkan.wide import Limbs
from anyspv.codegen.vulkan.workitems import WorkItems
from anyspv.environments.vulkan import REQUIRED
from anyspv.errors import UnsupportedError
from anyspv.llvm.primitives import GLOBAL, LOCAL, PRIVATE
from anyspv.spirv.grammar import AddressingModel, Capability, ExecutionMode, ExecutionModel, MemoryModel, Op, Scope
from anyspv.spirv.instruction import NO_ID, Id

_CAPABILITIES = (
    Capability.Shader,
    Capability.Int64,
    Capability.PhysicalStorageBufferAddresses,
    Capability.VulkanMemoryModel,
)
_FLOAT_MODES = ("SignedZeroInfNanPreserve", "DenormPreserve", "RoundingModeRTE")


def _load(region: Region, address: Value, type_: str, access: Access) -> Value:
    size, held = ir.size_of(type_), holder(type_)
    words = [memory.load(region, address + at, min(8, size - at), access) for at in range(0, size, 8)]
    bits = words[0] if size <= 8 else Limbs([word.to("i64") for word in words]).value()
    return integers.convert("trunc", bits, 8 * size, ir.bits(type_)) if ir.bits(type_) % 8 else bits.view(held)


def _store(region: Region, address: Value, type_: str, access: Access, value: Value) -> None:
    size = ir.size_of(type_)
    words = Limbs.of(value).parts if size > 8 else [value.to("i32") if type_ == "i1" else value.bits]
    for at, word in zip(range(0, size, 8), words, strict=True):
        memory.store(region, address + at, min(8, size - at), access, word)


class _Writer:
    def __init__(self, builder: Builder, function: Function, layout: Placement, fields: Mapping[int, Field]) -> None:
        self.builder, self.function, self.layout, self.fields = builder, function, layout, fields
        self.spaces = resolve_spaces(function)
        self.tree = structure.structure(function)
        self.items = WorkItems(builder, layout.subgroups)
        self.values: dict[Node, Value] = {}
        self.cell = cache(lambda variable: Cell(builder, holder(variable.type)))
        self.heading = Node("local", "i32")  # the number of the block that control is heading for

        long_atomics = any(
            LOCAL in spaces and node.attr.ordering and ir.size_of((node.args[1:] or [node])[0].type) == 8
            for node, spaces in self.spaces.items()
        )
        local_bytes = partial(self.items.constant, Constant.local_memory_bytes, layout.local_bytes or LOCAL_ALIGNMENT)
        self.regions = {
            GLOBAL: memory.global_region(builder),
            LOCAL: memory.local_region(builder, cache(local_bytes), long_atomics),
            PRIVATE: memory.private_region(builder, layout.private_bytes),
        }

    def main(self) -> None:
        builder, layout = self.builder, self.layout
        source = memory.push_constant_region(builder, 8 if layout.spilled else layout.block_bytes)
        start = builder.constant("i64", 0)
        if layout.spilled:
            source, start = self.regions[GLOBAL], memory.load(source, start, 8, Access(8))

        def read(offset: int, type_: str) -> Value:
            return _load(source, start + offset, type_, Access((offset | 8) & -(offset | 8)))

        self.launch = {name: read(offset, "i64") for name, offset in layout.values.items()}
        for leaf in self.function.leaves():
            if leaf.op == "variable":
                self.values[leaf] = self.address_in(home_of(leaf), builder.constant("i64", layout.offsets[leaf]))
            elif self.fields[leaf.attr].kind == "bytes":
                self.values[leaf] = start + leaf.attr
            else:
                value = read(leaf.attr, leaf.type)
                self.values[leaf] = self.address_in(LOCAL, value) if self.fields[leaf.attr].kind == "local" else value
        if "row_items" in self.launch:
            builder.branch(
                self.items.item_id(0) < self.launch["row_items"].to("i32"), self.writes(self.tree.statements)
            )
        else:
            self.write(self.tree.statements)

    def address_in(self, space: int, offset: Value) -> Value:
        tag = self.regions[space].tag
        return offset + (tag << 32 if tag else self.launch["constants"])

    def value(self, node: Node) -> Value:
        return self.builder.constant(holder(node.type), node.attr) if node.op == "const" else self.values[node]

    def writes(self, statements: list[structure.Statement]) -> Callable[[], None]:
        return partial(self.write, statements)

    def write(self, statements: list[structure.Statement]) -> None:
        builder = self.builder
        for statement in statements:
            match statement:
                case Block(body=body):
                    for node in body:
                        if (result := self.instruction(node)) is not None:
                            self.values[node] = result
                case structure.Announce(target) if target in self.tree.tested:
                    self.cell(self.heading).set(builder.constant("i32", target))
                case structure.If(Block(condition=Node() as condition), yes, no):
                    builder.branch(self.value(condition), self.writes(yes), self.writes(no))
                case structure.Guard(target, guarded, or_later):
                    heading = self.cell(self.heading).get()
                    builder.branch(heading >= target if or_later else heading.equals(target), self.writes(guarded))
                case structure.Loop(repeated):
                    with builder.loop():
                        self.write(repeated)
                case structure.Break():
                    builder.leave_loop()

    def instruction(self, node: Node) -> Value | None:
        if node.op in OPERATIONS:
            return OPERATIONS[node.op](node, self.value)
        if node.op in ir.MEMORY:
            return self.access(node)
        match node.op:
            case "primitive":
                return self.primitive(node)
            case "get":
                return self.cell(node.attr).get()
            case "set":
                self.cell(node.attr).set(self.value(node.args[0]))
            case "fence":
                atomics.fence(self.builder, node.attr.ordering)
            case _:
                raise UnsupportedError(
                    "it has inline assembly", remedy="give it a variant without, or use another device"
                )
        return None

    def access(self, node: Node) -> Value | None:
        """Try each space that the pointer may be in."""
        spaces, address = self.spaces[node], self.value(node.args[0])
        if len(spaces) == 1:
            return self.access_in(self.regions[spaces[0]], node)
        result = None if node.op == "store" else Cell(self.builder, holder(node.type))

        def dispatch(space: int, *others: int) -> None:
            if others:
                tagged = (address >> 32).to("i32").equals(self.regions[space].tag or 0)
                self.builder.branch(tagged, partial(dispatch, space), partial(dispatch, *others))
            elif (value := self.access_in(self.regions[space], node)) is not None and result:
                result.set(value)

        dispatch(*spaces)
        return result.get() if result else None

    def access_in(self, region: Region, node: Node) -> Value | None:
        address, *operands = map(self.value, node.args)
        if node.op == "load" and region is self.regions[GLOBAL]:
            address = self.items.own_address(address)
        if node.attr.ordering:
            old = atomics.atomic(region, node, address, [operand.bits for operand in operands])
            return None if node.op == "store" else old.view(holder(node.type))
        if node.op == "load":
            return _load(region, address, node.type, node.attr)
        _store(region, address, node.args[1].type, node.attr, *operands)
        return None

    def primitive(self, node: Node) -> Value | None:
        (stem, _, rest), items = node.attr.partition("."), self.items
        match stem:
            case "global_id":
                return self.launch[f"first_id.{rest}"] + items.item_id(int(rest)).to("i64")
            case "group_id":
                return self.launch[f"first_group.{rest}"] + items.group_id(int(rest)).to("i64")
            case "local_id":
                return items.local_id(int(rest)).to("i64")
            case "local_size" | "enqueued_local_size":
                return items.local_size[int(rest)].to("i64")
            case "subgroup_max_size":
                return items.subgroup_size
            case "subgroup":
                return items.subgroup_operation(rest, node.type, [*map(self.value, node.args)])
            case "space_of":
                tag = (self.value(node.args[0]) >> 32).to("i32")
                return select(tag.equals(LOCAL_TAG), LOCAL, select(tag.equals(PRIVATE_TAG), PRIVATE, tag.like(GLOBAL)))
            case "barrier":
                atomics.barrier(self.builder, Scope.Workgroup)
            case name if name != "unreachable":
                return self.launch[node.attr].to(holder(node.type))
        return None


def _set_float_modes(builder: Builder, main: Id) -> None:
    for width in sorted(builder.float_widths):
        for mode in _FLOAT_MODES:
            if builder.has(feature := f"shader{mode}Float{width}"):
                builder.require(feature, Capability.by_name[mode])
                builder.declare(Op.ExecutionMode, NO_ID, main, ExecutionMode.by_name[mode], width)


def write_shader(builder: Builder, function: Function, layout: Placement, fields: Mapping[int, Field]) -> bytes:
    """`fields` are those of the argument block, by offset. The function is used up."""
    builder.used_features |= REQUIRED
    for capability in _CAPABILITIES:
        builder.declare(Op.Capability, NO_ID, capability)
    builder.declare(Op.MemoryModel, NO_ID, AddressingModel.PhysicalStorageBuffer64, MemoryModel.Vulkan)
    normalise(function)
    main = builder.function("void", [], _Writer(builder, function, layout, fields).main)
    builder.declare(Op.EntryPoint, NO_ID, ExecutionModel.GLCompute, main, ENTRY_POINT, *builder.interface)
    _set_float_modes(builder, main)
    return builder.finish()
