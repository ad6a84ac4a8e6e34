// A module is fitted when it is built, as only then are its constants and devices known. Until then the program's
// handle is the driver's for an empty source; afterwards, calls on that handle go to the program that was built.
#include "layer.h"

#include "common/constants.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef void Notify(cl_program program, void *data);

typedef struct {
    cl_program program; // null if the module was refused
    char *options, *refusal;
} Build;

typedef struct Module {
    struct Module *next;
    cl_program handle;
    cl_context context;
    size_t references;
    Bytes spirv;
    Constants constants;
    Build build;
} Module;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Module *modules;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(lock, unlock, unlock); }

static Module **link_to(cl_program handle) {
    Module **link = &modules;
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    return link;
}

// It lasts as long as the caller's reference. Its constants and its build need the lock.
static Module *module_of(cl_program handle) {
    lock();
    Module *module = *link_to(handle);
    unlock();
    return module;
}

cl_program driver_program(cl_program program) {
    lock();
    const Module *module = *link_to(program);
    cl_program built = module ? module->build.program : NULL;
    unlock();
    return built ? built : program;
}

static void free_build(Build build) {
    if (build.program) next.clReleaseProgram(build.program);
    free(build.options);
    free(build.refusal);
}

static void free_module(Module *module) {
    free_build(module->build);
    free((void *)module->spirv.data);
    free(module->constants.items);
    free(module);
}

static cl_program give_to_driver(cl_context context, cl_device_id device, Bytes spirv, cl_int *errcode) {
    char version[sizeof "OpenCL 3.0" + 256] = "";
    next.clGetPlatformInfo(platform_of(device), CL_PLATFORM_VERSION, sizeof version, version, NULL);
    void *older = strncmp(version, "OpenCL 2.1", strlen("OpenCL 2.1")) < 0
                      ? next.clGetExtensionFunctionAddressForPlatform(platform_of(device), "clCreateProgramWithILKHR")
                      : NULL;
    __typeof__(clCreateProgramWithIL) *create = older ? (__typeof__(create))older : next.clCreateProgramWithIL;
    return create(context, spirv.data, spirv.size, errcode);
}

// A damaged module is refused at its build, which has a log.
static cl_int create(cl_context context, Bytes spirv, cl_program *made) {
    REQUIRE(spirv.data && spirv.size >= 4 &&
                (!memcmp(spirv.data, "\x03\x02\x23\x07", 4) || !memcmp(spirv.data, "\x07\x23\x02\x03", 4)),
            CL_INVALID_VALUE, "it is no SPIR-V");
    Module *module = calloc(1, sizeof *module);
    REQUIRE_MEMORY(module);
    *module = (Module){.context = context, .references = 1, .spirv = {copy_bytes(spirv.data, spirv.size), spirv.size}};
    Message message = request(INSPECT_SPIRV);
    put_bytes(&message, spirv.data, spirv.size);
    const char *log = NULL, *nothing = "\n";
    bool has_memory =
        module->spirv.data && (ask(&message, &log) != DONE || get_constants(&message, &module->constants));
    free(message.data);
    cl_int status = CL_OUT_OF_HOST_MEMORY;
    *made = module->handle = has_memory ? next.clCreateProgramWithSource(context, 1, &nothing, NULL, &status) : NULL;
    if (!*made) {
        free_module(module);
        return status;
    }
    lock();
    module->next = modules;
    modules = module;
    unlock();
    return CL_SUCCESS;
}

cl_program clCreateProgramWithIL(cl_context context, const void *spirv, size_t length, cl_int *errcode) {
    Devices devices = devices_of(context);
    cl_program program = NULL;
    bool is_ours = false;
    for (cl_uint n = 0; n < devices.count; n++) is_ours |= is_served(devices.items[n]);
    if (!devices.count) {
        report(errcode, CL_INVALID_CONTEXT);
    } else if (is_ours) {
        report(errcode, create(context, (Bytes){spirv, length}, &program));
    } else {
        program = give_to_driver(context, *devices.items, (Bytes){spirv, length}, errcode);
    }
    free((void *)devices.items);
    return program;
}

cl_int clRetainProgram(cl_program program) {
    lock();
    Module *module = *link_to(program);
    if (module) module->references++;
    unlock();
    return next.clRetainProgram(program);
}

cl_int clReleaseProgram(cl_program program) {
    lock();
    Module **link = link_to(program), *last = *link && --(*link)->references == 0 ? *link : NULL;
    if (last) *link = last->next;
    unlock();
    if (last) free_module(last);
    return next.clReleaseProgram(program);
}

cl_int clSetProgramSpecializationConstant(cl_program program, cl_uint id, size_t size, const void *value) {
    const Module *module = module_of(program);
    if (!module) return next.clSetProgramSpecializationConstant(program, id, size, value);
    lock();
    cl_int status = set_constant(module->constants, id, size, value);
    unlock();
    return status;
}

static char *copy_text(const char *text) { return text ? copy_bytes(text, strlen(text)) : NULL; }

static Message fitting_request(const Module *module, Devices devices, const char *options, bool is_whole) {
    Message message = request(FIT_TO_DRIVERS);
    put_word(&message, devices.count);
    for (cl_uint n = 0; n < devices.count; n++) put_device(&message, devices.items[n]);
    put_word(&message, is_whole);
    put_text(&message, options);
    put_bytes(&message, module->spirv.data, module->spirv.size);
    lock();
    put_constants(&message, module->constants);
    unlock();
    return message;
}

// `is_whole` builds it, and otherwise it is only compiled.
static cl_int fit_and_build(const Module *module, Devices devices, bool is_whole, Build *build) {
    Message message = fitting_request(module, devices, build->options, is_whole);
    const char *log = NULL;
    cl_int status = is_whole ? CL_BUILD_PROGRAM_FAILURE : CL_COMPILE_PROGRAM_FAILURE;
    if (ask(&message, &log) == DONE) {
        const char *options = get_bytes(&message).data;
        cl_program program = build->program =
            give_to_driver(module->context, *devices.items, get_bytes(&message), &status);
        if (program && is_whole)
            status = next.clBuildProgram(program, devices.count, devices.items, options, NULL, NULL);
        if (program && !is_whole)
            status = next.clCompileProgram(program, devices.count, devices.items, options, 0, NULL, NULL, NULL, NULL);
        log = "<program>\n  cause: the driver refuses the fitted module\n  remedy: report this, with the module\n";
    }
    if (!build->program) {
        explain("the compiler says", log);
        build->refusal = copy_text(log);
    }
    free(message.data);
    return status;
}

static cl_int build_module(Module *module, Devices given, const char *options, bool is_whole, Notify *notify,
                           void *data) {
    REQUIRE(!given.count == !given.items && (notify || !data), CL_INVALID_VALUE,
            "the devices do not fit their count, or there is data but no callback");
    Devices all = given.count ? (Devices){0} : devices_of(module->context);
    Build build = {.options = copy_text(options)};
    cl_int status = given.count || all.count ? fit_and_build(module, given.count ? given : all, is_whole, &build)
                                             : CL_OUT_OF_HOST_MEMORY;
    free((void *)all.items);
    lock();
    Build old = module->build;
    module->build = build;
    unlock();
    free_build(old);
    if (notify) notify(module->handle, data);
    return status;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      Notify *notify, void *data) {
    Module *module = module_of(program);
    if (!module) return next.clBuildProgram(program, count, devices, options, notify, data);
    return build_module(module, (Devices){devices, count}, options, true, notify, data);
}

cl_int clCompileProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                        cl_uint header_count, const cl_program *headers, const char **names, Notify *notify,
                        void *data) {
    Module *module = module_of(program);
    if (!module)
        return next.clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data);
    return build_module(module, (Devices){devices, count}, options, false, notify, data);
}

cl_program clLinkProgram(cl_context context, cl_uint device_count, const cl_device_id *devices, const char *options,
                         cl_uint count, const cl_program *inputs, Notify *notify, void *data, cl_int *errcode) {
    cl_program *built = inputs && count ? (cl_program *)calloc(count, sizeof(cl_program)) : NULL;
    for (cl_uint n = 0; built && n < count; n++) built[n] = driver_program(inputs[n]);
    cl_program linked =
        next.clLinkProgram(context, device_count, devices, options, count, built, notify, data, errcode);
    free((void *)built);
    return linked;
}

cl_int clGetProgramInfo(cl_program program, cl_program_info name, QUERY) {
    const Module *module = module_of(program);
    if (module && name == CL_PROGRAM_IL) return ANSWER_BYTES(module->spirv.data, module->spirv.size);
    if (module && name == CL_PROGRAM_SOURCE) return ANSWER_TEXT("");
    return next.clGetProgramInfo(name == CL_PROGRAM_REFERENCE_COUNT ? program : driver_program(program), name, room,
                                 value, size_ret);
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info name, QUERY) {
    const cl_int NOT_OURS = 1;
    cl_int status = NOT_OURS;
    lock();
    const Module *module = *link_to(program);
    if (module && name == CL_PROGRAM_BUILD_OPTIONS) status = ANSWER_TEXT(module->build.options);
    if (module && module->build.refusal && name == CL_PROGRAM_BUILD_LOG) status = ANSWER_TEXT(module->build.refusal);
    if (module && module->build.refusal && name == CL_PROGRAM_BUILD_STATUS)
        status = ANSWER(cl_build_status, CL_BUILD_ERROR);
    unlock();
    return status == NOT_OURS ? next.clGetProgramBuildInfo(driver_program(program), device, name, room, value, size_ret)
                              : status;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *errcode) {
    return next.clCreateKernel(driver_program(program), name, errcode);
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel *kernels, cl_uint *count) {
    return next.clCreateKernelsInProgram(driver_program(program), room, kernels, count);
}

// Once the handle has been released, the driver's own program does as well.
cl_int clGetKernelInfo(cl_kernel kernel, cl_kernel_info name, QUERY) {
    TRY(next.clGetKernelInfo(kernel, name, room, value, size_ret));
    if (name != CL_KERNEL_PROGRAM || !value) return CL_SUCCESS;
    lock();
    for (const Module *each = modules; each; each = each->next) {
        if (each->build.program == *(cl_program *)value) *(cl_program *)value = each->handle;
    }
    unlock();
    return CL_SUCCESS;
}
