"""Find the target in LLVM bitcode, which is among the first records of its module. The rest is left to LLVM."""

_WRAPPER = b"\xde\xc0\x17\x0b"
_ENTER_BLOCK, _DEFINE_ABBREVIATION, _PLAIN_RECORD = 1, 2, 3
_MODULE_BLOCK, _TRIPLE_RECORD = 8, 2


class _Bits:
    def __init__(self, data: bytes, at: int) -> None:
        self.data, self.at = data, at

    def fixed(self, count: int) -> int:
        start, skipped = divmod(self.at, 8)
        self.at += count
        return int.from_bytes(self.data[start : start + 8], "little") >> skipped & (1 << count) - 1

    def varying(self, count: int) -> int:
        """A number in chunks, each of which has its top bit set if another follows."""
        number, shift, more = 0, 0, 1 << count - 1
        while (chunk := self.fixed(count)) & more:
            number |= chunk - more << shift
            shift += count - 1
        return number | chunk << shift

    def skip_abbreviation(self) -> None:
        for _ in range(self.varying(5)):
            if self.fixed(1):  # a literal
                self.varying(8)
            elif self.fixed(3) in (1, 2):  # these encodings have a width
                self.varying(5)


def triple_of(data: bytes) -> str:
    """Of bitcode that LLVM accepts. Empty if it states none."""
    start = int.from_bytes(data[8:12], "little") if data.startswith(_WRAPPER) else 0
    bits, code_width = _Bits(data, 8 * (start + 4)), 2
    while (code := bits.fixed(code_width)) in (_ENTER_BLOCK, _DEFINE_ABBREVIATION, _PLAIN_RECORD):
        if code == _ENTER_BLOCK:
            block, inner_width = bits.varying(8), bits.varying(4)
            bits.at += -bits.at % 32
            words = bits.fixed(32)
            if block == _MODULE_BLOCK:
                code_width = inner_width
            else:
                bits.at += 32 * words
        elif code == _DEFINE_ABBREVIATION:
            bits.skip_abbreviation()
        else:
            record = bits.varying(6)
            operands = [bits.varying(6) for _ in range(bits.varying(6))]
            if record == _TRIPLE_RECORD:
                return bytes(operand & 0xFF for operand in operands).decode(errors="replace")
    return ""
