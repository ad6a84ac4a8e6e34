"""Type punning and atomics in each address space, whether or not the device has narrow accesses."""

import numpy as np
import pytest
from support.vulkan import run_llvm, vulkan_device, vulkan_fixture

device = vulkan_fixture("whole", "plain")

ITEMS = 32
DECLARATIONS = f"""
    @shared = external addrspace(3) global [{ITEMS * 32} x i8], align 16
    declare void @anyspv.barrier() convergent
    declare i32 @anyspv.space_of(ptr addrspace(4))
"""
# Each sets %p, a generic pointer to 32 bytes of the work-item's own.
PLACES = {
    "global": "%p = addrspacecast ptr addrspace(1) %out to ptr addrspace(4)",
    "local": "%p = addrspacecast ptr addrspace(3) %mine to ptr addrspace(4)",
    "private": "%p = addrspacecast ptr %own to ptr addrspace(4)",
    "any": """
        %g = addrspacecast ptr addrspace(1) %out to ptr addrspace(4)
        %l = addrspacecast ptr addrspace(3) %mine to ptr addrspace(4)
        %o = addrspacecast ptr %own to ptr addrspace(4)
        %third = urem i64 %id, 3
        %is_first = icmp eq i64 %third, 0
        %is_second = icmp eq i64 %third, 1
        %other = select i1 %is_second, ptr addrspace(4) %l, ptr addrspace(4) %o
        %chosen = select i1 %is_first, ptr addrspace(4) %g, ptr addrspace(4) %other
        store volatile ptr addrspace(4) %chosen, ptr addrspace(1) %out, align 8
        %p = load volatile ptr addrspace(4), ptr addrspace(1) %out, align 8
    """,
}


def in_place(place, code):
    """Copy the input to %p, run `code`, and copy %p to the output."""
    return f"""
        %own = alloca [32 x i8], align 16
        %mine = getelementptr [32 x i8], ptr addrspace(3) @shared, i64 %id
        {PLACES[place]}
        %before = load <4 x i64>, ptr addrspace(1) %in, align 8
        store volatile <4 x i64> %before, ptr addrspace(4) %p, align 8
        {code}
        %after = load volatile <4 x i64>, ptr addrspace(4) %p, align 8
        store <4 x i64> %after, ptr addrspace(1) %out, align 8
    """


@pytest.mark.parametrize("place", PLACES)
def test_bytes_keep_their_places_under_any_type(device, place):
    # (type, bytes, alignment): each moves from one run-time offset to another.
    moves = [
        ("i8", 1, 1),
        ("half", 2, 2),
        ("i24", 3, 1),
        ("float", 4, 1),
        ("double", 8, 4),
        ("i64", 8, 8),
        ("i80", 10, 2),
    ]
    data = np.random.default_rng(2).integers(0, 256, (ITEMS, 32), np.uint8)
    want, lines = data.copy(), []
    for n, (type_, size, alignment) in enumerate(moves):
        for name, factor in (("from", 3 + n), ("to", 5 + 2 * n)):
            lines.append(f"%{name}{n}.any = mul i64 %id, {factor}")
            lines.append(f"%{name}{n}.offset = and i64 %{name}{n}.any, {15 & -alignment}")
            lines.append(f"%{name}{n} = getelementptr i8, ptr addrspace(4) %p, i64 %{name}{n}.offset")
        lines.append(f"%v{n} = load volatile {type_}, ptr addrspace(4) %from{n}, align {alignment}")
        lines.append(f"store volatile {type_} %v{n}, ptr addrspace(4) %to{n}, align {alignment}")
        for item, row in enumerate(want):
            source, target = (item * factor & 15 & -alignment for factor in (3 + n, 5 + 2 * n))
            row[target : target + size] = row[source : source + size].copy()
    body = in_place(place, "\n".join(lines))
    got = run_llvm(device, body, data, np.zeros_like(data), declarations=DECLARATIONS, local_size=ITEMS)
    np.testing.assert_array_equal(got, want)


def test_a_generic_pointer_knows_its_space_and_takes_atomics(device):
    code = """
        %space = call i32 @anyspv.space_of(ptr addrspace(4) %p)
        %old = atomicrmw add ptr addrspace(4) %p, i32 %space seq_cst
        %next = getelementptr i8, ptr addrspace(4) %p, i64 8
        store atomic i32 %old, ptr addrspace(4) %next release, align 4
    """
    data = np.full((ITEMS, 8), 10, np.uint32)
    got = run_llvm(device, in_place("any", code), data, data * 0, declarations=DECLARATIONS, local_size=ITEMS)
    assert got[:, :3].tolist() == [[10 + (1, 3, 0)[item % 3], 10, 10] for item in range(ITEMS)]


def test_neighbouring_bytes_of_local_memory_survive_each_other(device):
    body = """
        %mine = getelementptr i8, ptr addrspace(3) @shared, i64 %id
        %byte = load i8, ptr addrspace(1) %in
        store i8 %byte, ptr addrspace(3) %mine
        call void @anyspv.barrier()
        %other = xor i64 %id, 31
        %theirs = getelementptr i8, ptr addrspace(3) @shared, i64 %other
        %seen = load i8, ptr addrspace(3) %theirs
        store i8 %seen, ptr addrspace(1) %out
    """
    data = np.arange(200, 200 + ITEMS, dtype=np.uint8).reshape(-1, 1)
    got = run_llvm(device, body, data, data * 0, declarations=DECLARATIONS, local_size=ITEMS)
    np.testing.assert_array_equal(got, data[::-1])


REDUCTIONS = {
    "i": {"add": np.add, "and": np.bitwise_and, "xor": np.bitwise_xor, "min": np.minimum, "max": np.maximum},
    "f": {"fadd": np.add, "fsub": np.subtract, "fmin": np.minimum, "fmax": np.maximum},
}


@pytest.mark.parametrize("space", [1, 3], ids=["global", "local"])
@pytest.mark.parametrize(
    ("type_", "dtype"),
    [("i8", "i1"), ("i32", "i4"), ("i64", "i8"), ("half", "f2"), ("float", "f4"), ("double", "f8")],
)
def test_contended_atomics_lose_no_update(device, space, type_, dtype):
    """Each operation has its own element, so narrow ones share a word. The last is swapped once."""
    reductions, pointer = REDUCTIONS[dtype[0]], f"ptr addrspace({space})"
    word, count = f"i{8 * int(dtype[1])}", len(reductions) + 1
    lines = [f"%x = load {type_}, ptr addrspace(1) %in"]
    for n in range(count):
        lines.append(f"%at{n} = getelementptr {type_}, {pointer} {'@shared' if space == 3 else '%outs'}, i64 {n}")
        lines.append(f"store atomic {type_} zeroinitializer, {pointer} %at{n} monotonic, align {dtype[1]}")
    lines.append("call void @anyspv.barrier()")
    lines += [f"atomicrmw {name} {pointer} %at{n}, {type_} %x acq_rel" for n, name in enumerate(reductions)]
    lines += [f"cmpxchg {pointer} %at{count - 1}, {word} {old}, {word} {old + 7} seq_cst monotonic" for old in (0, 1)]
    lines.append("call void @anyspv.barrier()")
    for n in range(count):
        lines.append(f"%r{n} = load atomic {type_}, {pointer} %at{n} acquire, align {dtype[1]}")
        lines.append(f"%to{n} = getelementptr {type_}, ptr addrspace(1) %out, i64 {8 + n}")
        lines.append(f"store {type_} %r{n}, ptr addrspace(1) %to{n}")
    data = np.random.default_rng(3).integers(-20, 20, (ITEMS, 1)).astype(dtype)
    out = np.zeros((ITEMS, 16), dtype)
    got = run_llvm(device, "\n".join(lines), data, out, declarations=DECLARATIONS, local_size=ITEMS)[-1, 8 : 8 + count]
    assert got[:-1].tolist() == [f.reduce(data[:, 0], dtype=dtype, initial=0) for f in reductions.values()]
    assert got.view(f"u{dtype[1]}")[-1] == 7


@pytest.mark.parametrize(("type_", "dtype"), [("i8", "i1"), ("i64", "i8"), ("half", "f2"), ("double", "f8")])
def test_subgroups_are_runs_of_local_ids(type_, dtype):
    device = vulkan_device()
    combine, least = ("fadd", "fmin") if dtype[0] == "f" else ("add", "smin")
    calls = [f"scan.{combine}.{type_}({type_} %x)", f"reduce.{least}.{type_}({type_} %x)"]
    calls.append(f"shuffle.{type_}({type_} %x, i32 1)")
    lines = [f"%x = load {type_}, ptr addrspace(1) %in"]
    for n, call in enumerate(calls):
        lines += [
            f"%r{n} = call {type_} @anyspv.subgroup.{call}",
            f"%to{n} = getelementptr {type_}, ptr addrspace(1) %out, i64 {n}",
        ]
        lines.append(f"store {type_} %r{n}, ptr addrspace(1) %to{n}")
    declarations = "\n".join(
        f"declare {type_} @anyspv.subgroup.{call.replace(' %x', '').replace(' 1)', ')')} convergent" for call in calls
    )
    size = device.adapter.physical.subgroup_size
    data = np.random.default_rng(4).integers(-30, 30, (size + 3, 1)).astype(dtype)  # the second sub-group is partial
    got = run_llvm(
        device, "\n".join(lines), data, np.zeros((len(data), 3), dtype), declarations=declarations, local_size=len(data)
    )
    for x, rows in ((data[:size, 0], got[:size]), (data[size:, 0], got[size:])):
        assert rows.tolist() == [[total, x.min(), x[1]] for total in x.cumsum(dtype=dtype)]
