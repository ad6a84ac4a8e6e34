#include "common.h"

cl_event clCreateUserEvent(cl_context context, cl_int *errcode) {
    cl_int status = check(context, CONTEXT);
    cl_event event = status ? NULL : user_event_create(context);
    report(errcode, status || event ? status : CL_OUT_OF_HOST_MEMORY);
    return event;
}

cl_int clSetUserEventStatus(cl_event event, cl_int status) {
    TRY(check(event, EVENT));
    REQUIRE(!event->queue, CL_INVALID_EVENT, "it is a command's event, and no user event");
    REQUIRE(status <= CL_COMPLETE, CL_INVALID_VALUE, "the status must be CL_COMPLETE or negative");
    REQUIRE(user_event_finish(event, status), CL_INVALID_OPERATION, "its status has been set before");
    return CL_SUCCESS;
}

cl_int clRetainEvent(cl_event event) { return retain(event, EVENT); }
cl_int clReleaseEvent(cl_event event) { return release(event, EVENT); }

cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
    REQUIRE(count && events, CL_INVALID_VALUE, "no event is given");
    for (cl_uint n = 0; n < count; n++) {
        TRY(check(events[n], EVENT));
        REQUIRE(events[n]->object.context == events[0]->object.context, CL_INVALID_CONTEXT, "their contexts differ");
    }
    bool has_failed = false;
    for (cl_uint n = 0; n < count; n++) has_failed |= event_wait(events[n]) < 0;
    REQUIRE(!has_failed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "one of the commands failed");
    return CL_SUCCESS;
}

cl_int clSetEventCallback(cl_event event, cl_int status, void (*call)(cl_event, cl_int, void *), void *data) {
    TRY(check(event, EVENT));
    REQUIRE(call, CL_INVALID_VALUE, "the callback is null");
    REQUIRE(status >= CL_COMPLETE && status <= CL_SUBMITTED, CL_INVALID_VALUE, "there is no callback for that status");
    return event_add_callback(event, status, call, data);
}

cl_int clGetEventInfo(cl_event event, cl_event_info name, QUERY) {
    TRY(check(event, EVENT));
    switch (name) {
        case CL_EVENT_COMMAND_QUEUE: return ANSWER(cl_command_queue, event->queue);
        case CL_EVENT_CONTEXT: return ANSWER(cl_context, event->object.context);
        case CL_EVENT_COMMAND_TYPE: return ANSWER(cl_command_type, event->type);
        case CL_EVENT_COMMAND_EXECUTION_STATUS: return ANSWER(cl_int, event->status);
        case CL_EVENT_REFERENCE_COUNT: return ANSWER(cl_uint, event->object.references);
        default: return UNKNOWN_QUERY;
    }
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, QUERY) {
    TRY(check(event, EVENT));
    REQUIRE(name >= CL_PROFILING_COMMAND_QUEUED && name <= CL_PROFILING_COMMAND_COMPLETE, CL_INVALID_VALUE,
            "there is no such query");
    REQUIRE(event->is_timed && event->status == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE,
            "it is not a completed command of a queue with profiling");
    return ANSWER(cl_ulong,
                  event->times[name == CL_PROFILING_COMMAND_COMPLETE ? ENDED_AT : name - CL_PROFILING_COMMAND_QUEUED]);
}
