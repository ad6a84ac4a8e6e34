// One call to each family of OpenCL C's built-in functions. Work-item i leaves its results in row i of `out`.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define PUT(value) row[at++] = (value)

int twice(int value) { return 2 * value; }

kernel void inner(global float *slot, float value) { *slot = value; }

kernel void built_ins(global float *out, global const float *in, global int *counters, uint dimension) {
  local float tile[8];
  local atomic_uint shared;
  size_t id = get_global_id(0);
  global float *row = out + 64 * id;
  int at = 0, exponent, n = (int)in[id];
  float x = in[id], whole;
  float4 v = vload4(id % 2, in);
  uint u = n;

  PUT(get_global_size(dimension) + 10 * get_local_size(dimension + 7) + 100 * get_num_groups(0) + get_work_dim());
  PUT(get_local_linear_id() + get_group_id(3) + get_enqueued_local_size(0));
  PUT(min(n, 3) + (min(u, 3u) << 8) + abs(n) + abs_diff(n, 2) + hadd(n, 9) + clz(u) + popcount(n));
  PUT(mul_hi(u, 7u) + mul_hi(n, 7) + upsample((char)n, (uchar)1));
  PUT(clamp(v, -2.0f, 2.0f).y + step(0.0f, v).z + max(v, x).w + mix(v, v.wzyx, 0.5f).x + ldexp(v, 2).x);
  PUT(frexp(x, &exponent) + exponent + modf(x, &whole) * whole + fmod(x, 2.0f));
  PUT(dot(v, v) + dot(x, x) + cross(v, v.yzxw).x);
  PUT(isless(v, (float4)x).y + 2 * isless(x, 0.0f) + 4 * signbit(v).x + any(signbit(v)) + 8 * all(n));
  PUT(select(v, -v, isgreater(v, (float4)0)).x + shuffle(v, (uint2)(u, 1)).x);
  PUT(convert_char_sat_rtp(40 * x) + convert_uchar_sat(n) + convert_int_rtn(x) + convert_short_sat(u));
  PUT(convert_float_rtz(u) / 1024 + convert_long((uint)n) % 7);
  vstore_half_rtn(x / 3, 0, (private half *)&exponent);
  PUT(vload_half(0, (private half *)&exponent));
  vstore2(v.zw, 0, row + at);
  at += 2;

  event_t copied = async_work_group_strided_copy(tile, in, 4, 2, 0);
  wait_group_events(1, &copied);
  PUT(tile[id % 4]);
  if (id == 0) atomic_init(&shared, 5);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_fetch_max_explicit(&shared, u, memory_order_relaxed, memory_scope_work_group);
  work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_scope_device);
  PUT(atomic_load(&shared) % 1000);
  int expected = 0;
  PUT(atomic_compare_exchange_strong((global atomic_int *)counters + 8 + id, &expected, n) + expected);
  atomic_inc(counters);
  atomic_min(counters + 1, n);
  atomic_max((global uint *)counters + 2, u);
  atom_add((global long *)counters + 2, n);
  PUT(atomic_cmpxchg(counters + 16 + id, 0, n));
  mem_fence(CLK_GLOBAL_MEM_FENCE);

  PUT(work_group_reduce_min(u) + work_group_scan_exclusive_add(x) + work_group_broadcast(x, 2, 0));
  PUT((work_group_any(n > 2) != 0) + 2 * (work_group_all(n > 2) != 0));
  PUT(sub_group_scan_inclusive_add(1) - get_sub_group_local_id());
  PUT((to_local((generic float *)tile) != 0) + 2 * (to_global((generic float *)row) != 0));
  inner(row + at, twice(n));
}
