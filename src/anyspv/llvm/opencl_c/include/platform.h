// For the OpenCL platform. These extensions' functions work, but for those on images, so it does not list them.
#undef cl_intel_subgroups
#undef cl_intel_subgroups_char
#undef cl_intel_subgroups_short
#undef cl_intel_subgroups_long
