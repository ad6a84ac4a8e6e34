#include "checking.h"

#include "forms.h"
#include <stdlib.h>
#include <string.h>

static bool is_on;

__attribute__((constructor)) static void find_setting(void) {
    const char *given = getenv("ANYSPV_CHECKED");
    is_on = given && *given;
}

bool is_checking(void) { return is_on; }

cl_int checking_begin(cl_program program, Kernel *kernel, Launch *launch, Inspection **inspection) {
    while (!kernel->inspected) TRY(forms_add(program, kernel, launch));
    const Inspected *inspected = kernel->inspected;
    size_t count = launch->span_count;
    Span *spans = inspected->searches ? shared_after(launch->spans, &count) : launch->spans;
    *inspection = spans ? inspection_open(inspected, launch->block, launch->program_data, spans, count, true) : NULL;
    if (spans != launch->spans) free(spans);
    if (!*inspection) return fail_late(program->object.context, "there is not enough memory to check a launch");
    launch->extra = (*inspection)->extra;
    launch->extra_count = (*inspection)->extra_count;
    launch->most_threads = 1;
    return CL_SUCCESS;
}

cl_int checking_end(cl_program program, const Kernel *kernel, const Launch *launch, Inspection *inspection) {
    cl_int status = CL_SUCCESS;
    if (inspection_conclude(inspection)) {
        Message message = request(RENDER_FAULTS);
        put_bytes(&message, program->built.binary.data, program->built.binary.size);
        put_text(&message, kernel->name);
        put_bytes(&message, launch->facts, RANGE_WORDS * sizeof(Word));
        put_bytes(&message, inspection->report, inspection->report_words * sizeof(Word));
        const char *log = NULL;
        status = ask(&message, &log) == DONE ? CL_SUCCESS : fail_late(program->object.context, log);
        if (!status) (void)fputs(log, stderr);
        free(message.data);
    }
    inspection_close(inspection);
    return status;
}
