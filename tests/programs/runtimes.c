/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Has just what makes profd take a program for Python, Perl or Go, by the macro that is defined. It
 * is a seed for fuzzing. */
#include <stdint.h>

#if defined(PYTHON)
const uint32_t version __asm__("Py_Version") = 0x030d00f0;
char runtime[1024] __asm__("_PyRuntime") = "xdebugpy";
char code_type[8] __asm__("PyCode_Type");
const char loop[8] __asm__("PyEval_EvalFrameEx") = "";
#elif defined(PERL)
const uint8_t version __asm__("PL_version") = 36;
const uint16_t size __asm__("PL_interp_size") = 3768;
void *first __asm__("PL_curinterp");
__thread void *own __asm__("PL_current_context");
const char loop[8] __asm__("Perl_runops_standard") = "";
#else
__attribute__((section(".go.buildinfo"))) const char build_info[8] = "";
__attribute__((section(".gopclntab"))) const struct {
    uint64_t header[9];
    char names[24];
    uint8_t values[8];
    uint32_t functions[4], record[12];
} table = { { 0x08010000fffffff1, 1, 1, 0x400, 72, 104, 72, 96, 104 },
            "runtime.systemstack",
            { 0, 2, 8, 16, 100, 0 },
            { 0, 16, 0x400 },
            { 0, 0, 0, 0, 1, 1, 1, 0, 0, 7, 0x200 } };
#endif

int main(void)
{
    return 0;
}
