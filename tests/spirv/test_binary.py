"""The binary codec, and both codecs on instructions drawn from the whole grammar."""

import pickle
import random
import struct
from array import array

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.kernels import kernel
from support.outside import PORTABILITY, YARDSTICK

import anyspv
from anyspv.spirv import binary
from anyspv.spirv.assembler import assemble
from anyspv.spirv.disassembler import disassemble
from anyspv.spirv.grammar import INSTRUCTION_SETS, Kind, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction, Wide
from anyspv.spirv.module import Module
from anyspv.spirv.operands import Expected

FILES = sorted([*YARDSTICK.rglob("*.spv"), *(PORTABILITY / "modules").glob("*.spv")])


def encoded(module):
    """Not `bytes(module)`, which may hand back what was read."""
    return binary.encode(module.header, module.instructions)


def swapped(data):
    words = array("I", data)
    words.byteswap()
    return words.tobytes()


@pytest.mark.parametrize("order", [bytes, swapped])
def test_real_modules_are_valid_and_keep_their_words(order):
    assert len(FILES) > 60
    for path in FILES:
        module = anyspv.load(order(path.read_bytes()))
        assert encoded(module) == bytes(module) == path.read_bytes(), path


def test_a_module_survives_pickling():
    module = anyspv.load(FILES[0])
    assert pickle.loads(pickle.dumps(module)).instructions == module.instructions


# Ids 1 to 3 are numeric types and id 4 is a 64-bit selector, which literals need; then come the instruction sets.
CONTEXT = [
    Instruction(Op.TypeInt, NO_ID, Id(1), (32, 1)),
    Instruction(Op.TypeFloat, NO_ID, Id(2), (32,)),
    Instruction(Op.TypeInt, NO_ID, Id(3), (64, 0)),
    Instruction(Op.Undef, Id(3), Id(4)),
    *(Instruction(Op.ExtInstImport, NO_ID, Id(n), (name,)) for n, name in enumerate(INSTRUCTION_SETS, 5)),
]


def random_operand(kind, inst, operands, text, rng):
    if isinstance(kind, Kind):
        members = list(kind)
        return sum(set(rng.choices(members, k=rng.randrange(3)))) if kind.is_mask else rng.choice(members)
    if kind in binary.ID_KINDS:
        return Id(4) if inst.op == Op.Switch else Id(rng.randint(5, len(CONTEXT)))
    if kind == "LiteralExtInstInteger":
        return rng.choice(list(INSTRUCTION_SETS[CONTEXT[operands[0] - 1].operands[0]].instructions))
    if kind == "LiteralSpecConstantOpInteger":
        return rng.choice([Op.IAdd, Op.VectorShuffle, Op.CompositeExtract, Op.InBoundsPtrAccessChain])
    if kind == "LiteralContextDependentNumber" and (inst.op == Op.Switch or inst.type == 3):
        return Wide(rng.getrandbits(64))
    return text if kind == "LiteralString" else rng.getrandbits(32)


def random_instruction(op, result, text, rng):
    inst = Instruction(op, Id(rng.randint(1, 3) * op.has_type), Id(result * op.has_result))
    expected, operands = Expected(op), []
    may_grow = op not in (Op.Constant, Op.SpecConstant)
    while (expected.missing or (may_grow and rng.random() < 0.6)) and (kind := expected.take()):
        operands.append(random_operand(kind, inst, operands, text, rng))
        expected.saw(kind, operands[-1])
    return inst._replace(operands=tuple(operands))


@settings(max_examples=4)
@given(st.integers(), st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from('"\\;\n\r%=')))
def test_every_instruction_survives_both_codecs(seed, text):
    rng = random.Random(seed)
    drawn = [random_instruction(op, result, text, rng) for result, op in enumerate(Op, 100)]
    module = Module(binary.Header((1, 6), 0, 1), []).rewritten(CONTEXT + drawn)

    for decoded in (
        Module.from_binary(encoded(module)),
        Module.from_binary(swapped(encoded(module))),
        assemble(disassemble(module, friendly_names=False)),
    ):
        assert decoded.instructions == module.instructions
        assert [[*map(type, inst.operands)] for inst in decoded.instructions[len(CONTEXT) :]] == [
            [*map(type, inst.operands)] for inst in drawn
        ]


def with_word(index, value):
    data = bytearray(bytes(kernel()))
    struct.pack_into("<I", data, 4 * index, value)
    return data


@pytest.mark.parametrize(
    ("data", "message"),
    [
        pytest.param(bytes(kernel())[:12], "truncated", id="inside-header"),
        pytest.param(bytes(kernel())[:-1], "truncated", id="inside-word"),
        pytest.param(bytes(kernel())[:24], "word 5.*truncated: it ends inside OpCapability", id="inside-instruction"),
        pytest.param(bytes(kernel())[:-4], "truncated.*no OpFunctionEnd", id="between-instructions"),
        pytest.param(bytes(kernel())[:20], "no OpMemoryModel", id="header-only"),
        pytest.param(with_word(1, 0x10700), "none of SPIR-V 1.0 to 1.6", id="future-version"),
        pytest.param(with_word(3, 0xFFFFFFFF), "id bound of 4294967295", id="absurd-bound"),
        pytest.param(with_word(3, 2), "not below the header's id bound", id="low-bound"),
        pytest.param(with_word(5, 0), "length of zero", id="zero-length"),
        pytest.param(with_word(5, 0x2FFFF), "opcode 65535 is not in", id="unknown-opcode"),
        pytest.param(with_word(6, 0xFFFFF), "Capability 1048575", id="unknown-enumerant"),
        pytest.param(with_word(5, 1 << 16 | Op.Capability), "too few operands", id="short-instruction"),
        pytest.param(with_word(5, 4 << 16 | Op.Capability), "too many operands", id="long-instruction"),
    ],
)
def test_damage_is_named_and_placed(data, message):
    with pytest.raises(anyspv.InvalidModuleError, match="(?s)" + message):
        anyspv.load(data)


def test_an_unknown_token_is_blamed_on_an_unknown_extension():
    with pytest.raises(anyspv.UnsupportedError, match="SPV_ACME_novelty"):
        kernel("!0x1FFFF", extensions=["SPV_ACME_novelty"])
