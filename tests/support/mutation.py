"""Seeded damage to modules: to their bytes, or to their instructions so that they still decode."""

import struct

from anyspv.spirv.grammar import Enumerant, Op
from anyspv.spirv.instruction import Id

EDGE_WORDS = (0, 1, 2, 3, 31, 64, 0xFFFF, 0x10000, 0x3FFFFF, 0x7FFFFFFF, 0xFFFFFFFF)


def damaged_bytes(data, random):
    words = list(struct.unpack(f"<{len(data) // 4}I", data))
    at = random.randrange(len(words))
    match random.randrange(5):
        case 0:
            return data[: random.randrange(len(data))]
        case 1:
            words[at] ^= 1 << random.randrange(32)
        case 2:
            words[at] = random.choice(EDGE_WORDS)
        case 3:
            words[at] = random.choice(words)
        case 4:
            del words[at : at + random.randint(1, 6)]
    return struct.pack(f"<{len(words)}I", *words)


def _other_operand(operand, module, random):
    if type(operand) is Id:
        return random.choice(list(module.definitions))
    if type(operand) is Enumerant:
        return random.choice([member for member in operand.kind if member.slots == operand.slots])
    return operand if type(operand) is str else type(operand)(random.choice(EDGE_WORDS))


def damaged_instructions(module, random):
    """The bytes of the module with one instruction changed, moved or removed."""
    instructions = list(module.instructions)
    at = random.randrange(len(instructions))
    inst = instructions[at]
    match random.randrange(7):
        case 0:
            del instructions[at]
        case 1:
            instructions.insert(max(0, at + random.randint(-8, 8)), instructions.pop(at))
        case 2 if inst.type:
            instructions[at] = inst._replace(type=random.choice([declared.id for declared in module.types.values()]))
        case 3:
            shape = (inst.op.has_type, inst.op.has_result, inst.op.slots)
            alike = [op for op in Op if (op.has_type, op.has_result, op.slots) == shape and op.version]
            instructions[at] = inst._replace(op=random.choice(alike or [inst.op]))
        case _ if inst.operands:
            operands = list(inst.operands)
            index = random.randrange(len(operands))
            operands[index] = _other_operand(operands[index], module, random)
            instructions[at] = inst._replace(operands=tuple(operands))
    return bytes(module.rewritten(instructions))
