// The device, and its sub-devices. A sub-device's kernels get that many threads, and take turns with all others.
#pragma once

#include "object.h"

struct _cl_device_id {
    Object object;
    cl_device_id parent; // which it holds
    cl_uint units;       // 0 for all
    cl_device_partition_property *partition;
    size_t partition_bytes;
};

extern struct _cl_device_id the_device;

// Null if there is no memory.
cl_device_id sub_device_create(cl_device_id parent, cl_uint units, const cl_device_partition_property *partition,
                               size_t count);
cl_uint device_units(cl_device_id device);

// A copy without repeats. False if there is no memory.
bool devices_hold(Devices given, Devices *held);
void devices_drop(Devices held);
bool devices_have(Devices devices, cl_device_id device);
