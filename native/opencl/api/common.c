#include "common.h"

#include <string.h>

cl_int check_order(const Order *order) {
    TRY(check(order->queue, QUEUE));
    REQUIRE(!order->count == !order->awaited, CL_INVALID_EVENT_WAIT_LIST, "the wait list does not fit its count");
    for (cl_uint n = 0; n < order->count; n++) {
        REQUIRE(is_a(order->awaited[n], EVENT), CL_INVALID_EVENT_WAIT_LIST, "the wait list holds what is no event");
        REQUIRE(order->awaited[n]->object.context == order->queue->object.context, CL_INVALID_CONTEXT,
                "an event is of another context than the queue");
    }
    return CL_SUCCESS;
}

cl_int check_device(cl_device_id device) { return device == &the_device ? CL_SUCCESS : check(device, DEVICE); }

cl_int check_among(Devices known, cl_device_id device) {
    REQUIRE(devices_have(known, device), CL_INVALID_DEVICE, "it is no device of that context or program");
    return CL_SUCCESS;
}

cl_int check_devices(Devices known, Devices given) {
    REQUIRE(!given.count == !given.items, CL_INVALID_VALUE, "the list of devices does not fit its count");
    for (cl_uint n = 0; n < given.count; n++) TRY(check_among(known, given.items[n]));
    return CL_SUCCESS;
}

cl_int check_device_type(cl_device_type type) {
    const cl_device_type ours = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU;
    const cl_device_type known = ours | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
    REQUIRE(type == CL_DEVICE_TYPE_ALL || (type && !(type & ~known)), CL_INVALID_DEVICE_TYPE,
            "it is no type of device");
    REQUIRE(type & ours, CL_DEVICE_NOT_FOUND, "this platform's one device is a CPU");
    return CL_SUCCESS;
}

bool take_properties(const void *list, Properties *properties) {
    const cl_ulong *given = list;
    size_t count = 0;
    *properties = (Properties){0};
    for (; given && given[count]; count += 2) {
        if (count + 2 >= COUNT(properties->items)) return false;
        for (size_t n = 0; n < count; n += 2) {
            if (given[n] == given[count]) return false;
        }
    }
    if (given) memcpy(properties->items, given, properties->bytes = (count + 1) * sizeof *given);
    return true;
}

cl_ulong property(const Properties *properties, cl_ulong name, cl_ulong otherwise) {
    for (const cl_ulong *pair = properties->items; *pair; pair += 2) {
        if (*pair == name) return pair[1];
    }
    return otherwise;
}

bool has_only(const Properties *properties, const cl_ulong *names, size_t count) {
    for (const cl_ulong *pair = properties->items; *pair; pair += 2) {
        size_t n = 0;
        while (n < count && names[n] != *pair) n++;
        if (n == count) return false;
    }
    return true;
}

static bool has_at_most_one(cl_bitfield bits) { return !(bits & (bits - 1)); }

cl_int check_flags(cl_mem_flags flags) {
    const cl_mem_flags known = KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER | CL_MEM_KERNEL_READ_AND_WRITE;
    REQUIRE(!(flags & ~known), CL_INVALID_VALUE, "a memory flag is unknown");
    REQUIRE(has_at_most_one(flags & KERNEL_ACCESS) && has_at_most_one(flags & HOST_ACCESS), CL_INVALID_VALUE,
            "two flags of access exclude each other");
    REQUIRE(!(flags & CL_MEM_USE_HOST_PTR) || has_at_most_one(flags & HOST_POINTER), CL_INVALID_VALUE,
            "CL_MEM_USE_HOST_PTR excludes allocating and copying");
    return CL_SUCCESS;
}

cl_int check_host_pointer(cl_mem_flags flags, const void *host_pointer) {
    REQUIRE(!host_pointer == !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)), CL_INVALID_HOST_PTR,
            "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, and only with them");
    return CL_SUCCESS;
}

cl_int check_memory_properties(const cl_mem_properties *properties) {
    REQUIRE(!properties || !*properties, CL_INVALID_PROPERTY, "memory objects have no properties here");
    return CL_SUCCESS;
}

cl_int inherit_flags(cl_mem parent, cl_mem_flags *flags) {
    TRY(check_flags(*flags));
    REQUIRE(!(*flags & HOST_POINTER), CL_INVALID_VALUE, "the flags of the host pointer are the parent's");
    cl_mem_flags kernels = parent->flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY), hosts = parent->flags & HOST_ACCESS;
    REQUIRE(!kernels || !(*flags & KERNEL_ACCESS & ~kernels), CL_INVALID_VALUE, "kernels would gain an access");
    REQUIRE(!hosts || !(*flags & HOST_ACCESS & ~hosts & ~CL_MEM_HOST_NO_ACCESS), CL_INVALID_VALUE,
            "the host would gain an access");
    *flags |= parent->flags & (HOST_POINTER | (*flags & KERNEL_ACCESS ? 0 : KERNEL_ACCESS));
    *flags |= *flags & HOST_ACCESS ? 0 : hosts;
    return CL_SUCCESS;
}

cl_int check_memory(cl_command_queue queue, cl_mem memory) {
    TRY(check(memory, MEMORY));
    REQUIRE(memory->object.context == queue->object.context, CL_INVALID_CONTEXT,
            "it is of another context than the queue");
    return CL_SUCCESS;
}

cl_int check_buffer(cl_command_queue queue, cl_mem buffer) {
    TRY(check_memory(queue, buffer));
    REQUIRE(!buffer->format, CL_INVALID_MEM_OBJECT, "it is an image, and no buffer");
    return CL_SUCCESS;
}

cl_int check_within(cl_mem buffer, size_t offset, size_t size) {
    REQUIRE(offset <= buffer->size && size <= buffer->size - offset, CL_INVALID_VALUE,
            "the region ends past the buffer");
    return CL_SUCCESS;
}

cl_int check_host_access(cl_mem memory, bool reads, bool writes) {
    cl_mem_flags against = (reads ? CL_MEM_HOST_WRITE_ONLY : 0) | (writes ? CL_MEM_HOST_READ_ONLY : 0);
    REQUIRE(!against || !(memory->flags & (against | CL_MEM_HOST_NO_ACCESS)), CL_INVALID_OPERATION,
            "the object's flags deny the host this access");
    return CL_SUCCESS;
}

cl_int check_map_flags(cl_map_flags flags) {
    REQUIRE(flags == CL_MAP_WRITE_INVALIDATE_REGION || !(flags & ~(CL_MAP_READ | CL_MAP_WRITE)), CL_INVALID_VALUE,
            "the map flags are unknown, or exclude each other");
    return CL_SUCCESS;
}

cl_int check_pattern(const void *pattern, size_t pattern_size, size_t start, size_t size) {
    REQUIRE(pattern && pattern_size && pattern_size <= MEMORY_ALIGNMENT && has_at_most_one(pattern_size),
            CL_INVALID_VALUE, "a pattern has a power of two up to 128 bytes");
    REQUIRE(!((start | size) & (pattern_size - 1)), CL_INVALID_VALUE,
            "the start or size is no multiple of the pattern's");
    return CL_SUCCESS;
}

cl_int check_migration_flags(cl_mem_migration_flags flags) {
    REQUIRE(!(flags & ~(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED)), CL_INVALID_VALUE,
            "a migration flag is unknown");
    return CL_SUCCESS;
}

cl_int enqueue_map(const Order *order, cl_command_type type, cl_mem memory, cl_map_flags flags, void *address,
                   bool blocking) {
    TRY(check_map_flags(flags));
    TRY(check_host_access(memory, flags & CL_MAP_READ, flags & ~CL_MAP_READ));
    REQUIRE_MEMORY(memory_map(memory, address));
    cl_int status = enqueue(order, type, NULL, blocking);
    if (status) memory_unmap(memory, address);
    return status;
}
