"""Read, validate and write again every module in a folder, and time the largest beside spirv-val.

pip download --no-deps dpnp==0.20.0
anyspv extract dpnp-0.20.0-*.whl -o corpus
python benchmarks/read_corpus.py sweep corpus [--part 1/4]
python benchmarks/read_corpus.py scale corpus
"""

import argparse
import gc
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import anyspv
from anyspv.spirv import binary
from anyspv.spirv.grammar import Op
from anyspv.spirv.instruction import Id
from anyspv.spirv.sections import SECTION_OF, Section
from anyspv.spirv.validate.faults import producer_faults
from anyspv.spirv.validate.repairs import repaired
from anyspv.transforms import layout

ENVIRONMENT = "opencl2.1"


def sweep(paths):
    failures, faults, start = 0, Counter(), time.process_time()
    for path in paths:
        data = path.read_bytes()
        try:
            module = anyspv.load(data)
        except anyspv.Error as error:
            print(f"{path}: {error}")
            failures += 1
            continue
        faults.update({fault.cause for fault in producer_faults(module)})
        # Not bytes(module), which would hand back what was read.
        if binary.encode(module.header, module.instructions) != data:
            print(f"{path}: written with other words")
            failures += 1
    size = sum(path.stat().st_size for path in paths)
    print(f"{len(paths)} modules, {size} bytes, {failures} failures, {time.process_time() - start:.1f} s of CPU")
    for cause, count in faults.most_common():
        print(f"  tolerated in {count}: {cause}")
    return failures


def repeated(module, count):
    """One module that holds `count` copies of the kernel, each with all of its declarations."""
    parts, section = [], Section.CAPABILITIES
    for inst in module.instructions:
        section = Section.FUNCTIONS if inst.op == Op.Function else max(section, SECTION_OF.get(inst.op, section))
        parts.append((section, inst))
    scalars = {t.id for t in module.types.values() if t.kind != "struct" and not (t.members or t.pointee)}
    shared = scalars | {inst.id for inst in module.with_opcode(Op.ExtInstImport)}
    copies = list(parts)
    for copy in range(1, count):
        for section, inst in parts:
            if section > Section.MEMORY_MODEL and inst.id not in shared:
                moved = inst.renamed(lambda old, by=copy * module.header.bound: old if old in shared else Id(old + by))
                if inst.op == Op.EntryPoint:
                    moved = moved._replace(operands=(*moved.operands[:2], f"copy{copy}", *moved.operands[3:]))
                copies.append((section, moved))
    ordered = [inst for _, inst in sorted(copies, key=lambda pair: pair[0])]
    # The copies repeat vector and function types. Left in, that fault would give `check` an extra job.
    return repaired(module.rewritten(layout.join(layout.split(ordered), in_order=True)))


def best_time(function, runs):
    def once():
        gc.collect()
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def measure(path):
    runs = 5 if path.stat().st_size < 1 << 20 else 1
    loading = best_time(lambda: anyspv.load(path), runs)
    both = best_time(lambda: anyspv.check(path, ENVIRONMENT), runs)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    theirs = best_time(lambda: subprocess.run(["spirv-val", path], capture_output=True, check=False), runs)
    print(f"{path.stat().st_size} bytes: load {loading:.3f} s, load and check {both:.3f} s, peak {peak} MB")
    print(f"  spirv-val {theirs:.3f} s; ratios {loading / theirs:.1f} and {both / theirs:.1f}")


def scale(largest):
    measure(largest)
    with tempfile.TemporaryDirectory() as folder:
        tenfold = Path(folder, "tenfold.spv")
        tenfold.write_bytes(bytes(repeated(anyspv.load(largest), 10)))
        measure(tenfold)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["sweep", "scale"])
    parser.add_argument("path", type=Path, help="a folder of modules")
    parser.add_argument("--part", default="1/1", help="sweep only this share, such as 2/4")
    options = parser.parse_args()
    paths = sorted(options.path.rglob("*.spv"))
    if not paths:
        parser.error(f"no modules in {options.path}")
    elif options.job == "scale":
        scale(max(paths, key=lambda path: path.stat().st_size))
    else:
        part, parts = map(int, options.part.split("/"))
        sys.exit(sweep(paths[part - 1 :: parts]) > 0)


if __name__ == "__main__":
    main()
