#include "executable.h"

#include "forms.h"
#include <stdlib.h>
#include <string.h>

static const Word *get_words(Message *message, Word count) {
    const Word *words = (const void *)(message->data + message->read);
    for (Word n = 0; n < count && !message->is_broken; n++) get_word(message);
    return words;
}

static void read_parameter(Message *message, Parameter *parameter) {
    Word *const fields[] = {
        &parameter->kind,       &parameter->offset,   &parameter->size,       &parameter->descriptor_offset,
        &parameter->dimensions, &parameter->is_array, &parameter->is_buffer,  &parameter->is_depth,
        &parameter->space,      &parameter->access,   &parameter->qualifiers,
    };
    for (size_t n = 0; n < COUNT(fields); n++) *fields[n] = get_word(message);
    parameter->type_name = get_bytes(message).data;
    parameter->name = get_bytes(message).data;
}

static bool read_kernel(Message *message, Kernel *kernel) {
    kernel->name = get_bytes(message).data;
    kernel->attributes = get_bytes(message).data;
    kernel->formats = get_bytes(message).data;
    kernel->needs_uniform = get_word(message);
    for (int d = 0; d < 3; d++) kernel->required_size[d] = get_word(message);
    kernel->required_subgroup_size = get_word(message);
    kernel->local_bytes = get_word(message);
    kernel->arguments = (const void *)get_bytes(message).data;
    kernel->pointer_count = get_word(message);
    kernel->pointers = get_words(message, kernel->pointer_count);
    kernel->parameter_count = get_word(message);
    kernel->parameters = calloc(kernel->parameter_count + 1, sizeof(Parameter));
    if (!kernel->parameters || message->is_broken) return false;
    for (Word n = 0; n < kernel->parameter_count; n++) read_parameter(message, &kernel->parameters[n]);
    kernel->launcher = launcher_create(kernel->arguments);
    return kernel->launcher;
}

// Each relocation is the place of a word that holds an offset, and is to hold an address.
static bool place_variables(Message *message, Executable *executable) {
    Bytes image = get_bytes(message);
    Word alignment = get_word(message), count = get_word(message);
    executable->variable_bytes = image.size;
    executable->variables = block_allocate(image.size, alignment);
    char *start = executable->variables.start;
    if (!start) return false;
    memcpy(start, image.data, image.size);
    for (Word n = 0; n < count; n++) {
        Word at = get_word(message), address = 0;
        memcpy(&address, start + at, sizeof address);
        address += (uintptr_t)start;
        memcpy(start + at, &address, sizeof address);
    }
    return true;
}

static bool read_executable(Executable *executable) {
    Message *message = &executable->description;
    if (!place_variables(message, executable)) return false;
    Word count = get_word(message);
    executable->kernels = calloc(count + 1, sizeof(Kernel));
    while (executable->kernels && executable->kernel_count < count) {
        if (!read_kernel(message, &executable->kernels[executable->kernel_count++])) return false;
    }
    return executable->kernels && !message->is_broken;
}

Executable *executable_create(Message description) {
    Executable *executable = calloc(1, sizeof *executable);
    if (!executable) {
        free(description.data);
        return NULL;
    }
    executable->holds = 1;
    executable->description = description;
    if (read_executable(executable)) return executable;
    executable_drop(executable);
    return NULL;
}

void executable_drop(Executable *executable) {
    if (!executable || --executable->holds) return;
    for (Word n = 0; n < executable->kernel_count; n++) {
        launcher_destroy(executable->kernels[n].launcher);
        forms_unload(executable->kernels[n].loaded);
        free(executable->kernels[n].parameters);
        free(executable->kernels[n].inspected);
    }
    free(executable->kernels);
    block_free(executable->variables);
    free(executable->description.data);
    free(executable);
}
