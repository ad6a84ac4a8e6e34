// Checked mode, in which every launch is inspected and its faults are printed.
#pragma once

#include "program.h"

bool is_checking(void);

// Get ready for a launch, and point it at the result. Its kernel's form is compiled if need be.
cl_int checking_begin(cl_program program, Kernel *kernel, Launch *launch, Inspection **inspection);
cl_int checking_end(cl_program program, const Kernel *kernel, const Launch *launch, Inspection *inspection);
