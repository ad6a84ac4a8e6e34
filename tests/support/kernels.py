'''Write a test kernel as a few lines of assembly.

    module = kernel("""
        %at = OpInBoundsPtrAccessChain %global_float %data %gid
        %old = OpLoad %float %at
        %new = OpFMul %float %old %float_2_5
        OpStore %at %new
    """, parameters="global_float data")
    module.kernels["main"]

A type or constant is declared by using its name, and brings the capabilities that it needs:

    %void %bool %char %short %int %long %half %float %double    integers carry no sign; %uint is %int
    %float4 %bool2 %long3                                       vectors
    %array8_int %array2_array3_float                            arrays
    %global_float %local_int4 %private_array8_int               pointers; also constant, generic, input,
                                                                device and host, and to a type of your own
    %int_7 %long_n1 %int_0xff %float_2_5 %half_inf %float4_1    constants: n for minus, _ for the point
    %true %false %null_global_int %undef_float
    %gid %gid_y %gid_z                                          the global id, a %long, in the kernel's body
    %lid %group_id %global_size %local_size %group_count        likewise
    %std                                                        OpenCL.std

The body starts in the block %entry, and OpReturn is added unless it ends with a terminator.
'''

import re

from anyspv.spirv.assembler import assemble

SCALARS = {
    "bool": ("OpTypeBool", None),
    "char": ("OpTypeInt 8 0", "Int8"),
    "short": ("OpTypeInt 16 0", "Int16"),
    "int": ("OpTypeInt 32 0", None),
    "long": ("OpTypeInt 64 0", "Int64"),
    "half": ("OpTypeFloat 16", "Float16"),
    "float": ("OpTypeFloat 32", None),
    "double": ("OpTypeFloat 64", "Float64"),
}
STORAGE = {
    "global": ("CrossWorkgroup", None),
    "local": ("Workgroup", None),
    "private": ("Function", None),
    "constant": ("UniformConstant", None),
    "input": ("Input", None),
    "generic": ("Generic", "GenericPointer"),
    "device": ("DeviceOnlyINTEL", "USMStorageClassesINTEL"),
    "host": ("HostOnlyINTEL", "USMStorageClassesINTEL"),
}
BUILT_INS = {
    "gid": "GlobalInvocationId",
    "lid": "LocalInvocationId",
    "group_id": "WorkgroupId",
    "global_size": "GlobalSize",
    "local_size": "WorkgroupSize",
    "group_count": "NumWorkgroups",
}
SIMPLE = {"void": "OpTypeVoid", "true": "OpConstantTrue %bool", "false": "OpConstantFalse %bool"}
TERMINATORS = ("OpReturn", "OpBranch", "OpBranchConditional", "OpSwitch", "OpUnreachable")
SCALAR = "|".join(SCALARS)


def _implied(name):
    """(instruction, capability) for a name that declares itself, else None."""
    if name in SIMPLE:
        return SIMPLE[name], None
    if name in SCALARS:
        return SCALARS[name]
    if found := re.fullmatch(rf"({SCALAR})(2|3|4|8|16)", name):
        return f"OpTypeVector %{found[1]} {found[2]}", "Vector16" if int(found[2]) > 4 else None
    if found := re.fullmatch(rf"({SCALAR})(\d*)_(n?(?:\d\w*|inf|nan))", name):
        scalar, lanes, value = found.groups()
        if lanes:
            return f"OpConstantComposite %{scalar}{lanes}" + f" %{scalar}_{value}" * int(lanes), None
        return f"OpConstant %{scalar} {re.sub(r'^n(?!an)|(?<=[ep])n', '-', value).replace('_', '.')}", None
    prefix, _, rest = name.partition("_")
    if prefix in STORAGE and rest:
        return f"OpTypePointer {STORAGE[prefix][0]} %{rest}", STORAGE[prefix][1]
    if prefix in ("null", "undef") and rest:
        return f"{'OpConstantNull' if prefix == 'null' else 'OpUndef'} %{rest}", None
    if re.fullmatch(r"array\d+", prefix) and rest:
        return f"OpTypeArray %{rest} %int_{prefix[5:]}", None
    return None


def _names(text):
    return re.findall(r"%(\w+)", re.sub(r'"[^"]*"|;.*', "", text))


def _built_ins(body, defined):
    """The built-in variables that the body needs, and the lines that load them."""
    variables, loads = {}, []
    for name in dict.fromkeys(_names(body)):
        stem, axis = re.fullmatch(r"(.*?)(?:_([xyz]))?", name).groups()
        if stem in BUILT_INS and name not in defined:
            variable = variables[stem] = BUILT_INS[stem]
            loads.append(f"%{name}_all = OpLoad %long3 %{variable}")
            loads.append(f"%{name} = OpCompositeExtract %long %{name}_all {'xyz'.index(axis or 'x')}")
    return list(variables.values()), loads


def kernel_text(
    body="",
    parameters="",
    *,
    declarations="",
    annotations="",
    functions="",
    modes="",
    capabilities=(),
    extensions=(),
    interface="",
    name="main",
):
    """Assembly text for a module with one kernel, whose function is %main.

    `parameters` is like "global_float out, int count". `declarations` holds further types, constants and
    variables, one a line; `annotations` decorations; `functions` whole functions; `modes` OpExecutionMode lines.
    """
    pairs = [parameter.replace("%", "").split() for parameter in parameters.split(",") if parameter.strip()]
    defined = {label for _, label in pairs} | set(re.findall(r"%(\w+)\s*=", f"{body} {declarations} {functions}"))
    variables, loads = _built_ins(body, defined)
    defined.update(_names(" ".join(load.split()[0] for load in loads)))  # or %global_size would be a pointer type
    lines = [line.strip() for line in body.splitlines() if line.strip()]
    leading = next((n for n, line in enumerate(lines) if not re.search(r"= Op\w*Variable", line)), len(lines))
    ending = [] if lines and lines[-1].split()[0] in TERMINATORS else ["OpReturn"]
    code = [
        functions,
        "%main = OpFunction %void None %main_type",
        *(f"%{label} = OpFunctionParameter %{kind}" for kind, label in pairs),
        *("%entry = OpLabel", *lines[:leading], *loads, *lines[leading:], *ending, "OpFunctionEnd"),
    ]
    declared, needed = [], dict.fromkeys(["Addresses", "Kernel", "Linkage"])

    def declare_names_in(text):
        for used in _names(_signless(text)):
            if used not in defined and (implied := _implied(used)):
                defined.add(used)
                declare_names_in(implied[0])
                declared.append(f"%{used} = {implied[0]}")
                needed[implied[1]] = None

    for line in [
        *declarations.splitlines(),
        *(f"%{variable} = OpVariable %input_long3 Input" for variable in variables),
        "%main_type = OpTypeFunction %void " + " ".join(f"%{kind}" for kind, _ in pairs),
    ]:
        declare_names_in(line)
        declared.append(line)
    declare_names_in("\n".join([modes, annotations, *code]))
    usm = ["SPV_INTEL_usm_storage_classes"] if "USMStorageClassesINTEL" in needed else []
    needed.update(dict.fromkeys(capabilities))
    text = [
        *(f"OpCapability {capability}" for capability in needed if capability),
        *(f'OpExtension "{extension}"' for extension in dict.fromkeys([*extensions, *usm])),
        '%std = OpExtInstImport "OpenCL.std"',
        "OpMemoryModel Physical64 OpenCL",
        f'OpEntryPoint Kernel %main "{name}" ' + " ".join([*(f"%{variable}" for variable in variables), interface]),
        modes,
        *(f'OpName %{label} "{label}"' for _, label in pairs),
        *(f"OpDecorate %{variable} BuiltIn {variable}" for variable in variables),
        *(f'OpDecorate %{variable} LinkageAttributes "__spirv_BuiltIn{variable}" Import' for variable in variables),
        annotations,
        *declared,
        *code,
    ]
    return _signless("\n".join(line.strip() for line in "\n".join(text).splitlines() if line.strip())) + "\n"


def _signless(text):
    return re.sub(r"(%(?:\w+_)?)u(?=(?:char|short|int|long)(?![a-z]))", r"\1", text)


def kernel(body="", parameters="", *, version=None, **parts):
    """`kernel_text`, assembled but not validated. `version` is like (1, 4); by default the lowest that suffices."""
    return assemble(kernel_text(body, parameters, **parts), "<test kernel>", version)
