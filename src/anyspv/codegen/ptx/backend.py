"""LLVM's part: optimise and emit PTX. It ends the process on what it cannot select, so call it in a worker."""

from pathlib import Path

_TRIPLE = "nvptx64-nvidia-cuda"
_FEATURES = "+ptx78"  # the first version to know sm_90; drivers read it from CUDA 11.8 on


def emit_ptx(text: str, entry: str, target: str, libdevice: str | None) -> str:
    import llvmlite.binding as llvm  # only the worker pays for loading it

    from anyspv.codegen.frontend import optimise

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # libdevice's stated accuracy holds for this setting, which is NVIDIA's default but not LLVM's.
    llvm.set_option("anyspv", "-nvvm-reflect-add=__CUDA_PREC_SQRT=1")
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(cpu=target, features=_FEATURES, opt=3)
    module = llvm.parse_assembly(f'target triple = "{_TRIPLE}"\ntarget datalayout = "{machine.target_data}"\n{text}')
    if libdevice:
        library = llvm.parse_bitcode(Path(libdevice).read_bytes())
        library.triple, library.data_layout = module.triple, module.data_layout
        module.link_in(library)
        for function in module.functions:
            if not function.is_declaration and function.name != entry:
                function.linkage = "internal"
        unused = llvm.create_new_module_pass_manager()
        unused.add_global_dead_code_eliminate_pass()
        unused.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    module.verify()
    optimise(module, machine, level=3)
    return str(machine.emit_assembly(module))
