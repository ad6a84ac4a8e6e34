#include "common.h"

// How many sub-devices the list asks for, and its length with all that ends it.
static cl_int measure(const cl_device_partition_property *list, cl_uint units, cl_uint *count, size_t *length) {
    REQUIRE(list && units > 1, CL_INVALID_VALUE, "no partition is given, or the device has one compute unit");
    if (*list == CL_DEVICE_PARTITION_EQUALLY) {
        REQUIRE(list[1] > 0 && !list[2], CL_INVALID_VALUE, "the partition is malformed");
        REQUIRE(list[1] <= units, CL_INVALID_DEVICE_PARTITION_COUNT, "the device has fewer compute units");
        REQUIRE(list[1] < units, CL_DEVICE_PARTITION_FAILED, "a part must have fewer compute units than the device");
        *count = units / (cl_uint)list[1];
        *length = 3;
        return CL_SUCCESS;
    }
    REQUIRE(*list == CL_DEVICE_PARTITION_BY_COUNTS, CL_INVALID_VALUE, "it is partitioned equally or by counts");
    for (*count = 0; list[1 + *count]; units -= (cl_uint)list[++*count]) {
        REQUIRE(list[1 + *count] > 0 && list[1 + *count] <= units, CL_INVALID_DEVICE_PARTITION_COUNT,
                "a count is negative, or the device has fewer compute units");
    }
    REQUIRE(*count, CL_INVALID_DEVICE_PARTITION_COUNT, "no count is given");
    *length = *count + 3;
    return CL_SUCCESS;
}

cl_int clCreateSubDevices(cl_device_id device, const cl_device_partition_property *list, cl_uint room,
                          cl_device_id *devices, cl_uint *count_ret) {
    TRY(check_device(device));
    cl_uint count = 0;
    size_t length = 0;
    TRY(measure(list, device_units(device), &count, &length));
    REQUIRE(!devices || room >= count, CL_INVALID_VALUE, "there are more sub-devices than room for them");
    for (cl_uint n = 0; devices && n < count; n++) {
        devices[n] =
            sub_device_create(device, (cl_uint)list[*list == CL_DEVICE_PARTITION_EQUALLY ? 1 : 1 + n], list, length);
        for (cl_uint made = devices[n] ? 0 : n; made;) drop(devices[--made]);
        REQUIRE_MEMORY(devices[n]);
    }
    if (count_ret) *count_ret = count;
    return CL_SUCCESS;
}

cl_int clRetainDevice(cl_device_id device) { return device == &the_device ? CL_SUCCESS : retain(device, DEVICE); }
cl_int clReleaseDevice(cl_device_id device) { return device == &the_device ? CL_SUCCESS : release(device, DEVICE); }
