// Have the server compile a kernel's forms, and load them.
#pragma once

#include "program.h"

// For a launch that no form served. It may only wait for another thread's attempt, so look again afterwards.
cl_int forms_add(cl_program program, Kernel *kernel, const Launch *launch);

// These work in the background, and nothing is lost if they fail. The first is for a launch that is yet to run, so that
// a program's kernels compile side by side, and while it builds others. The second is for a form that is ripe.
void forms_prepare(cl_program program, Kernel *kernel, Launch *launch);
void forms_improve(cl_program program, Kernel *kernel, const Launch *launch);

void forms_unload(Loaded *loaded);
