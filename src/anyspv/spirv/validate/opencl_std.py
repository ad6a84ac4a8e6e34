"""The operand and result types of the OpenCL.std extended instructions."""

from anyspv.spirv.grammar import Enumerant, OpenCLStd
from anyspv.spirv.validate.constraints import (
    FLOAT,
    FLOATS,
    INT,
    INT32,
    INTS,
    NUMBER,
    NUMBERS,
    POINTER,
    RESULT,
    VECTOR,
    VOID,
    Constraint,
    Signature,
    bits,
    bits_like,
    element_like,
    lanes,
    lanes_like,
    like,
    pointer_to,
)
from anyspv.spirv.validate.core import WRITABLE

# Most take floats of the result's type, or, where their name starts with a sign, integers.
SIGNATURES: dict[Enumerant, Signature] = {
    function: (INTS if function.name[:2] in ("s_", "u_") else FLOATS, RESULT, RESULT, RESULT) for function in OpenCLStd
}


def _define(names: str, *signature: Constraint) -> None:
    SIGNATURES.update({OpenCLStd.by_name[name]: signature for name in names.split()})


_EXPONENTS = INTS & bits(32) & lanes_like(0)
_HALF = FLOAT & bits(16)
_SEVERAL = Constraint("with several lanes", VECTOR.test)
_HALF_AS_WIDE = Constraint("half as wide as the result", lambda t, types: 2 * t.scalar.width == types[0].scalar.width)
_MASK = INTS & lanes_like(0) & bits_like(0)

_define("fract modf sincos", FLOATS, RESULT, pointer_to(RESULT) & WRITABLE)
_define("frexp lgamma_r", FLOATS, RESULT, pointer_to(_EXPONENTS) & WRITABLE)
_define("remquo", FLOATS, RESULT, RESULT, pointer_to(_EXPONENTS) & WRITABLE)
_define("ilogb", INTS & bits(32), FLOATS & lanes_like(0))
_define("ldexp pown rootn", FLOATS, RESULT, _EXPONENTS)
_define("nan", FLOATS, INTS & lanes_like(0))
_define("cross", FLOATS & lanes(3, 4), RESULT, RESULT)
_define("length fast_length distance fast_distance", FLOAT, FLOATS & element_like(0), like(1))
_define("clz ctz popcount rotate", INTS, RESULT, RESULT)
_define("s_mul24 u_mul24 s_mad24 u_mad24", INTS & bits(32), RESULT, RESULT, RESULT)
_define("s_upsample u_upsample", INTS, INTS & lanes_like(0) & _HALF_AS_WIDE, like(1))
_define("bitselect", NUMBERS, RESULT, RESULT, RESULT)
_define("select", NUMBERS, RESULT, RESULT, _MASK)
_define("shuffle", NUMBERS & _SEVERAL, VECTOR & element_like(0), _MASK)
_define("shuffle2", NUMBERS & _SEVERAL, VECTOR & element_like(0), like(1), _MASK)
_define("vloadn", NUMBERS & _SEVERAL, INT, pointer_to(NUMBER & element_like(0)))
_define("vstoren", VOID, NUMBERS & _SEVERAL, INT, pointer_to(NUMBER & element_like(1)) & WRITABLE)
_define("vload_half", FLOAT, INT, pointer_to(_HALF))
_define("vload_halfn vloada_halfn", FLOATS, INT, pointer_to(_HALF))
_define("vstore_half vstore_half_r", VOID, FLOAT, INT, pointer_to(_HALF) & WRITABLE)
_define("vstore_halfn vstore_halfn_r vstorea_halfn vstorea_halfn_r", VOID, FLOATS, INT, pointer_to(_HALF) & WRITABLE)
_define("printf", INT32, POINTER)
_define("prefetch", VOID, POINTER, INT)
