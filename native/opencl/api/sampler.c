#include "common.h"

static cl_int create(cl_context context, const Properties *settings, const Properties *given, cl_sampler *made) {
    cl_ulong normalized = property(settings, CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE);
    cl_ulong addressing = property(settings, CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP);
    cl_ulong filter = property(settings, CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST);
    REQUIRE(normalized <= CL_TRUE, CL_INVALID_VALUE, "whether coordinates are normalised is no Boolean");
    REQUIRE(addressing >= CL_ADDRESS_NONE && addressing <= CL_ADDRESS_MIRRORED_REPEAT, CL_INVALID_VALUE,
            "there is no such addressing mode");
    REQUIRE(filter == CL_FILTER_NEAREST || filter == CL_FILTER_LINEAR, CL_INVALID_VALUE, "there is no such filter");
    *made = object_create(SAMPLER, context, NULL);
    REQUIRE_MEMORY(*made);
    (*made)->properties = *given;
    (*made)->normalized = (cl_bool)normalized;
    (*made)->addressing = (cl_addressing_mode)addressing;
    (*made)->filter = (cl_filter_mode)filter;
    return CL_SUCCESS;
}

static cl_int create_from_list(cl_context context, const cl_sampler_properties *list, bool is_given, cl_sampler *made) {
    TRY(check(context, CONTEXT));
    Properties settings;
    REQUIRE(take_properties(list, &settings) &&
                HAS_ONLY(&settings, CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE),
            CL_INVALID_VALUE, "a property of the sampler is unknown or repeated");
    return create(context, &settings, is_given ? &settings : &(const Properties){0}, made);
}

cl_sampler clCreateSamplerWithProperties(cl_context context, const cl_sampler_properties *properties, cl_int *errcode) {
    cl_sampler sampler = NULL;
    report(errcode, create_from_list(context, properties, true, &sampler));
    return sampler;
}

cl_sampler clCreateSampler(cl_context context, cl_bool normalized, cl_addressing_mode addressing, cl_filter_mode filter,
                           cl_int *errcode) {
    const cl_sampler_properties list[] = {CL_SAMPLER_NORMALIZED_COORDS,
                                          normalized,
                                          CL_SAMPLER_ADDRESSING_MODE,
                                          addressing,
                                          CL_SAMPLER_FILTER_MODE,
                                          filter,
                                          0};
    cl_sampler sampler = NULL;
    report(errcode, create_from_list(context, list, false, &sampler));
    return sampler;
}

cl_int clRetainSampler(cl_sampler sampler) { return retain(sampler, SAMPLER); }
cl_int clReleaseSampler(cl_sampler sampler) { return release(sampler, SAMPLER); }

cl_int clGetSamplerInfo(cl_sampler sampler, cl_sampler_info name, QUERY) {
    TRY(check(sampler, SAMPLER));
    switch (name) {
        case CL_SAMPLER_REFERENCE_COUNT: return ANSWER(cl_uint, sampler->object.references);
        case CL_SAMPLER_CONTEXT: return ANSWER(cl_context, sampler->object.context);
        case CL_SAMPLER_NORMALIZED_COORDS: return ANSWER(cl_bool, sampler->normalized);
        case CL_SAMPLER_ADDRESSING_MODE: return ANSWER(cl_addressing_mode, sampler->addressing);
        case CL_SAMPLER_FILTER_MODE: return ANSWER(cl_filter_mode, sampler->filter);
        case CL_SAMPLER_PROPERTIES: return ANSWER_BYTES(sampler->properties.items, sampler->properties.bytes);
        default: return UNKNOWN_QUERY;
    }
}
