"""The logical layout of a module: which instruction goes in which part."""

from collections.abc import Mapping, Set
from enum import IntEnum

from anyspv.spirv.grammar import Enumerant, Op
from anyspv.spirv.types import TYPE_OPS


class Section(IntEnum):
    CAPABILITIES = 0
    EXTENSIONS = 1
    IMPORTS = 2
    MEMORY_MODEL = 3
    ENTRY_POINTS = 4
    EXECUTION_MODES = 5
    DEBUG = 6
    ANNOTATIONS = 7
    DECLARATIONS = 8
    FUNCTIONS = 9


CONSTANT_OPS = frozenset(op for op in Op if op.category == "Constant-Creation" and op.has_result) | {
    Op.ConstantFunctionPointerINTEL,
    Op.ConstantPipeStorage,
}
SPEC_CONSTANT_OPS = frozenset(op for op in CONSTANT_OPS if op.name.startswith("OpSpecConstant"))
CONTINUATIONS = frozenset(op for op in Op if op.name.endswith("ContinuedINTEL"))
VARIABLE_OPS = frozenset({Op.Variable, Op.UntypedVariableKHR})
ACCESS_CHAINS = frozenset(op for op in Op if "AccessChain" in op.name and "Raw" not in op.name)
LINE_OPS = frozenset({Op.Line, Op.NoLine})
EXTENDED_OPS = frozenset({Op.ExtInst, Op.ExtInstWithForwardRefsKHR})
ALIAS_OPS = frozenset({Op.AliasDomainDeclINTEL, Op.AliasScopeDeclINTEL, Op.AliasScopeListDeclINTEL})
ENTRY_OPS = frozenset({Op.EntryPoint, Op.ConditionalEntryPointINTEL})

MEMBERS: Mapping[Section, Set[Enumerant]] = {
    Section.CAPABILITIES: {Op.Capability, Op.ConditionalCapabilityINTEL},
    Section.EXTENSIONS: {Op.Extension, Op.ConditionalExtensionINTEL},
    Section.IMPORTS: {Op.ExtInstImport},
    Section.MEMORY_MODEL: {Op.MemoryModel},
    Section.ENTRY_POINTS: ENTRY_OPS,
    Section.EXECUTION_MODES: {Op.ExecutionMode, Op.ExecutionModeId},
    Section.DEBUG: {op for op in Op if op.category == "Debug"} - LINE_OPS,
    Section.ANNOTATIONS: {op for op in Op if op.category == "Annotation"},
    Section.DECLARATIONS: (TYPE_OPS | CONSTANT_OPS | CONTINUATIONS | {Op.AsmTargetINTEL, Op.AsmINTEL})
    - {Op.CompositeConstructContinuedINTEL},
}
SECTION_OF: dict[Enumerant, Section] = {op: section for section, ops in MEMBERS.items() for op in ops}
"""The one section that each instruction may be in. The rest belong in functions, or are ALSO_GLOBAL."""

ALSO_GLOBAL = (
    VARIABLE_OPS | LINE_OPS | EXTENDED_OPS | ALIAS_OPS | {Op.Undef, Op.PoisonKHR, Op.ConditionalCopyObjectINTEL}
)
"""What may stand among the declarations as well as in a function."""

TERMINATORS = frozenset(
    {Op.Branch, Op.BranchConditional, Op.Switch, Op.Return, Op.ReturnValue, Op.Unreachable, Op.AbortKHR}
)
