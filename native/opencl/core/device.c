#include "device.h"

#include "launch/launch.h"
#include <stdlib.h>

struct _cl_device_id the_device = {.object = {.dispatch = DISPATCH, .holds = 1}};

static void destroy_device(void *object) {
    cl_device_id device = object;
    free(device->partition);
    drop(device->parent);
}

cl_device_id sub_device_create(cl_device_id parent, cl_uint units, const cl_device_partition_property *partition,
                               size_t count) {
    cl_device_id device = object_create(DEVICE, NULL, destroy_device);
    if (!device) return NULL;
    device->parent = hold(parent);
    device->units = units;
    device->partition = copy_bytes(partition, device->partition_bytes = count * sizeof *partition);
    if (device->partition) return device;
    drop(device);
    return NULL;
}

cl_uint device_units(cl_device_id device) { return device->units ? device->units : (cl_uint)threads_in_pool(); }

bool devices_have(Devices devices, cl_device_id device) {
    for (cl_uint n = 0; n < devices.count; n++) {
        if (devices.items[n] == device) return true;
    }
    return false;
}

bool devices_hold(Devices given, Devices *held) {
    cl_device_id *items = (cl_device_id *)calloc(given.count, sizeof(cl_device_id));
    *held = (Devices){items, 0};
    for (cl_uint n = 0; items && n < given.count; n++) {
        if (!devices_have(*held, given.items[n])) items[held->count++] = hold(given.items[n]);
    }
    return items;
}

void devices_drop(Devices held) {
    for (cl_uint n = 0; n < held.count; n++) drop(held.items[n]);
    free((void *)held.items);
}
