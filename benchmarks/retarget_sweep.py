"""Retarget many modules, and have spirv-val judge each result.

    python retarget_sweep.py FOLDER... [--sample 1000] [--seed 0] [--env ENV] [--max-version V] [--ext=-all]

Prints how many were left alone, rewritten and refused, with the causes. Exits 1 if any result is invalid.
"""

import argparse
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import anyspv
from anyspv.cli.batch import module_paths
from anyspv.environments.policy import apply_policy


def complaint(module):
    target = "spv{}.{}".format(*module.version)
    done = subprocess.run(["spirv-val", "--target-env", target, "-"], input=bytes(module), capture_output=True)
    return done.stderr.decode(errors="replace").strip() if done.returncode else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--sample", type=int, help="take only this many, at random")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--env", default="all")
    parser.add_argument("--max-version")
    parser.add_argument("--ext", default="-all")
    options = parser.parse_args()

    env = apply_policy(anyspv.environment(options.env), max_version=options.max_version, extensions=[options.ext])
    paths = module_paths(options.paths)
    paths = random.Random(options.seed).sample(paths, min(options.sample or len(paths), len(paths)))
    verdicts, rules, refusals, invalid, seconds = Counter(), Counter(), {}, 0, 0.0
    for path in paths:
        module = anyspv.load(path)
        start = time.process_time()
        report = anyspv.check(module, env)
        seconds += time.process_time() - start
        verdicts[report.verdict] += 1
        rules.update({finding.rule for finding in report.findings if finding.rule})
        for cause in {finding.cause for finding in report.findings if finding.effect == "refused"}:
            refusals.setdefault(cause, []).append(Path(path).name)
        if report.module and (text := complaint(report.module)):
            invalid += 1
            print(f"INVALID {path}: {text[:400]}", flush=True)
    print(f"{len(paths)} modules in {seconds:.1f} s of retargeting, {invalid} invalid: {dict(verdicts)}")
    print(f"rules: {dict(rules.most_common())}")
    for cause, names in refusals.items():
        print(f"refused {len(names)}: {cause} ({', '.join(sorted(names)[:4])})")
    return invalid > 0


if __name__ == "__main__":
    sys.exit(main())
