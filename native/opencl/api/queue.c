#include "common.h"

#define ON_HOST (CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE)
#define ON_DEVICE (CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT)

static cl_int create(cl_context context, cl_device_id device, cl_command_queue_properties bits,
                     const cl_queue_properties *list, cl_command_queue *made) {
    TRY(check(context, CONTEXT));
    TRY(check_among(context->devices, device));
    Properties given;
    REQUIRE(take_properties(list, &given) && HAS_ONLY(&given, CL_QUEUE_PROPERTIES, CL_QUEUE_SIZE), CL_INVALID_VALUE,
            "a property of the queue is unknown or repeated");
    bits = property(&given, CL_QUEUE_PROPERTIES, bits);
    REQUIRE(!(bits & ~(ON_HOST | (list ? ON_DEVICE : 0))), CL_INVALID_VALUE, "a property of the queue is unknown");
    REQUIRE(!(bits & ON_DEVICE), CL_INVALID_QUEUE_PROPERTIES, "the device has no queues of its own");
    REQUIRE(HAS_ONLY(&given, CL_QUEUE_PROPERTIES), CL_INVALID_VALUE, "only a queue on the device has a size");
    *made = object_create(QUEUE, context, NULL);
    REQUIRE_MEMORY(*made);
    (*made)->device = device;
    (*made)->given = given;
    (*made)->properties = bits;
    return CL_SUCCESS;
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                      cl_int *errcode) {
    cl_command_queue queue = NULL;
    report(errcode, create(context, device, properties, NULL, &queue));
    return queue;
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties *properties, cl_int *errcode) {
    cl_command_queue queue = NULL;
    report(errcode, create(context, device, 0, properties, &queue));
    return queue;
}

cl_int clRetainCommandQueue(cl_command_queue queue) { return retain(queue, QUEUE); }
cl_int clReleaseCommandQueue(cl_command_queue queue) { return release(queue, QUEUE); }

cl_int clGetCommandQueueInfo(cl_command_queue queue, cl_command_queue_info name, QUERY) {
    TRY(check(queue, QUEUE));
    switch (name) {
        case CL_QUEUE_CONTEXT: return ANSWER(cl_context, queue->object.context);
        case CL_QUEUE_DEVICE: return ANSWER(cl_device_id, queue->device);
        case CL_QUEUE_REFERENCE_COUNT: return ANSWER(cl_uint, queue->object.references);
        case CL_QUEUE_PROPERTIES: return ANSWER(cl_command_queue_properties, queue->properties);
        case CL_QUEUE_PROPERTIES_ARRAY: return ANSWER_BYTES(queue->given.items, queue->given.bytes);
        case CL_QUEUE_DEVICE_DEFAULT: return ANSWER(cl_command_queue, NULL);
        case CL_QUEUE_SIZE: return REFUSE(CL_INVALID_COMMAND_QUEUE, "only a queue on the device has a size");
        default: return UNKNOWN_QUERY;
    }
}

cl_int clSetCommandQueueProperty(cl_command_queue queue, cl_command_queue_properties bits, cl_bool enable,
                                 cl_command_queue_properties *old) {
    TRY(check(queue, QUEUE));
    REQUIRE(!(bits & ~ON_HOST), CL_INVALID_VALUE, "a property of the queue is unknown");
    if (bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) TRY(queue_finish(queue));
    if (old) *old = queue->properties;
    queue->properties = enable ? queue->properties | bits : queue->properties & ~bits;
    return CL_SUCCESS;
}

// Every command is on its way from the moment that it is enqueued.
cl_int clFlush(cl_command_queue queue) { return check(queue, QUEUE); }

cl_int clFinish(cl_command_queue queue) {
    TRY(check(queue, QUEUE));
    return queue_finish(queue);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, WAITS) {
    TRY(check_order(ORDER));
    return enqueue(ORDER, CL_COMMAND_MARKER, NULL, false);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, WAITS) {
    TRY(check_order(ORDER));
    return enqueue(ORDER, CL_COMMAND_BARRIER, NULL, false);
}

cl_int clEnqueueMarker(cl_command_queue queue, cl_event *event) {
    TRY(check(queue, QUEUE));
    REQUIRE(event, CL_INVALID_VALUE, "there is nowhere to put the event");
    return clEnqueueMarkerWithWaitList(queue, 0, NULL, event);
}

cl_int clEnqueueBarrier(cl_command_queue queue) { return clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL); }

cl_int clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event *events) {
    TRY(check(queue, QUEUE));
    REQUIRE(count && events, CL_INVALID_VALUE, "no event is given");
    for (cl_uint n = 0; n < count; n++) TRY(check(events[n], EVENT));
    return clEnqueueBarrierWithWaitList(queue, count, events, NULL);
}
