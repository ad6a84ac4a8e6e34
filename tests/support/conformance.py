"""Give the kernels of the Khronos conformance files arguments, and compare what two devices make of them."""

import numpy as np

import anyspv
from anyspv.spirv.dtypes import dtype_of
from support.kernels import kernel

ITEMS = 32
# The files that define what a file imports. The suite itself never defines opaque_store.
LIBRARIES = {
    "linkage_import": "linkage_export",
    "linkage_linkonce_odr_main": "linkage_linkonce_odr_obj",
    "linkage_linkonce_odr_noa_main": "linkage_linkonce_odr_obj",
}
OPAQUE_STORE = {
    "annotations": 'OpDecorate %store LinkageAttributes "opaque_store" Export',
    "declarations": '%opaque = OpTypeOpaque "opaque_t"\n%store_type = OpTypeFunction %void %global_opaque %long %float',
    "functions": """%store = OpFunction %void None %store_type
    %base = OpFunctionParameter %global_opaque
    %index = OpFunctionParameter %long
    %value = OpFunctionParameter %float
    %start = OpLabel
    %floats = OpBitcast %global_float %base
    %at = OpPtrAccessChain %global_float %floats %index
    OpStore %at %value
    OpReturn
    OpFunctionEnd""",
}


def is_defined(path):
    """Whether its result is: some store OpUndef, and one writes to a constant."""
    return not path.stem.startswith(("undef_", "decorate_constant_fail"))


def whole_module(path):
    if path.stem == "opaque":
        return anyspv.link(path, kernel(**OPAQUE_STORE, name="unused"))
    return anyspv.link(path, path.with_stem(LIBRARIES[path.stem])) if path.stem in LIBRARIES else anyspv.load(path)


def _leaves(array):
    """Its plain fields, and so none of its padding."""
    return [leaf for name in array.dtype.names for leaf in _leaves(array[name])] if array.dtype.names else [array]


def _argument(path, parameter, rng):
    if parameter.kind == "image":
        return rng.integers(128, 256, (2, 2, 4)).astype(np.int8 if "signextend" in path.stem else np.uint8)
    if parameter.kind != "buffer":
        return 1 if path.stem.startswith("vector_") else 4  # a lane, a count, or something to print
    held = parameter.type.pointee
    array = np.zeros(ITEMS * ITEMS, np.float32 if held.kind == "opaque" else dtype_of(held))
    for leaf in _leaves(array):
        # Quarters meet every rounding mode's ties, and the range overflows a char. Integers may be indices.
        highest = 4 if "access_chain" in path.stem else 20
        leaf[...] = (
            rng.integers(-1200, 1200, leaf.shape) / 4
            if leaf.dtype.kind == "f"
            else rng.integers(0, highest, leaf.shape)
        )
    return array


def outcome(path, name, device):
    """The kernel's buffers after a launch. What it prints goes to standard output."""
    module, rng = whole_module(path), np.random.default_rng(1)
    parameters = module.kernels[name].parameters
    arguments = [_argument(path, parameter, rng) for parameter in parameters]
    if path.stem == "ptrops":  # it subtracts one pointer from the other
        arguments[1] = arguments[0]
    # Four work-items make one sub-group on every device, and the group's id is used as a lane.
    items, local = (
        (1, 1)
        if path.stem.startswith(("printf", "ptr_bitcast"))
        else (16, 4)
        if "broadcast" in path.stem
        else (ITEMS, ITEMS)
    )
    anyspv.build(module, device)[name](*arguments, global_size=items, local_size=local).wait()
    buffers = [argument for argument in arguments if isinstance(argument, np.ndarray)]
    if path.stem == "ptr_bitcast":  # an address, in two forms
        return [buffers[0][:1] - buffers[1][:1].view(np.int64)]
    leaves = [leaf for buffer in buffers for leaf in _leaves(buffer)]
    # Atomics hand out their values in any order.
    return [np.sort(leaf) for leaf in leaves] if "atomic" in path.stem else leaves


def agree(ours, theirs):
    """Exactly, but for the 2.5 ULP that a division may lose."""
    return all(
        np.allclose(a, b, rtol=3 * np.finfo(a.dtype).eps, atol=0, equal_nan=True)
        if a.dtype.kind == "f"
        else np.array_equal(a, b)
        for a, b in zip(ours, theirs, strict=True)
    )
