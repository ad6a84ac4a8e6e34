"""Time a first launch on cpu, with no cache, for kernels of several kinds and for ten times each.

python benchmarks/compile_growth.py
"""

import os
import time

import numpy as np

import anyspv

ITEMS, ROUNDS = 1 << 16, 2


def calls(count):
    text = "uint f0(uint h) { return h * 3 + (h >> 5); }\n"
    for n in range(1, count):
        text += f"__attribute__((noinline)) uint f{n}(uint h) {{ return f{n - 1}(h + {n}) ^ (h >> 3); }}\n"
    return text, f"h = f{count - 1}(h);"


def repeating(statement):
    return lambda count: ("", "\n".join(statement.replace("N", str(n + 1)) for n in range(count)))


KINDS = {
    "Nested calls": (calls, 150),
    "Arithmetic": (repeating("h = (h ^ (h >> 3)) * 31 + N;"), 150),
    "Branches": (repeating("if (h % 64 < N % 61) { h = h * 5 + x[(h + N) % 64]; }"), 30),
    "Loops": (repeating("for (uint k = 0; k < x[N % 64]; k++) h = h * 3 + (k ^ N);"), 10),
    "Barriers": (repeating("t[l] = h; barrier(1); h += t[(l + N) % 64]; barrier(1);"), 10),
}


def seconds(functions, body):
    text = f"""{functions}
    kernel void k(global uint *y, global const uint *x) {{
        local uint t[64];
        uint l = get_local_id(0), h = y[get_global_id(0)];
        {body}
        y[get_global_id(0)] = h;
    }}"""
    y, x = np.arange(ITEMS, dtype=np.uint32), np.ones(64, np.uint32)
    start = time.perf_counter()
    anyspv.build(text=text, device="cpu")["k"](y, x, global_size=ITEMS, local_size=64)
    return time.perf_counter() - start


def main():
    os.environ["ANYSPV_CACHE"] = "0"
    seconds(*calls(2))  # loads the compiler
    print("| Kernel | Count | Seconds | At ten times | Ratio |\n|---|--:|--:|--:|--:|")
    for kind, (write, count) in KINDS.items():
        small, large = (min(seconds(*write(size + n)) for n in range(ROUNDS)) for size in (count, 10 * count))
        print(f"| {kind} | {count} | {small:.2f} | {large:.2f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
