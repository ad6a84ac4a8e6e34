// For the OpenCL platform, which has these extensions' functions but does not list them.

// It promises that one sub-group can wait for another.
#undef cl_khr_subgroups
// They also read and write blocks of images.
#undef cl_intel_subgroups
#undef cl_intel_subgroups_char
#undef cl_intel_subgroups_short
#undef cl_intel_subgroups_long
