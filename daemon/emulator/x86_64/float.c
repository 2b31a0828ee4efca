/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scalar floating point, in SSE and AVX. It takes the rounding mode for the default one. */
#include <emmintrin.h>

#include "daemon/emulator/x86_64/cpu.h"

#define DEFAULT_X87_CONTROL 0x37f

typedef enum FloatOperation {
    NO_MODEL,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    MINIMUM,
    MAXIMUM,
    ROOT,
    CONVERT, /* to the other precision */
    FROM_INTEGER,
    TO_INTEGER,
    COMPARE_TO_MASK,
    COMPARE_TO_FLAGS,
} FloatOperation;

typedef struct FloatModel {
    uint8_t operation;
    uint8_t size; /* of the floating-point input, or else the output */
} FloatModel;

#define MODEL(name, operation, size)                                                               \
    [ZYDIS_MNEMONIC_##name] = { operation, size }, [ZYDIS_MNEMONIC_V##name] = { operation, size }
#define MODELS(stem, operation) MODEL(stem##SS, operation, 4), MODEL(stem##SD, operation, 8)

/* clang-format off */
static const FloatModel models[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    MODELS(ADD, ADD), MODELS(SUB, SUBTRACT), MODELS(MUL, MULTIPLY), MODELS(DIV, DIVIDE),
    MODELS(MIN, MINIMUM), MODELS(MAX, MAXIMUM), MODELS(SQRT, ROOT), MODELS(CMP, COMPARE_TO_MASK),
    MODELS(COMI, COMPARE_TO_FLAGS), MODELS(UCOMI, COMPARE_TO_FLAGS), MODELS(CVTSI2, FROM_INTEGER),
    MODEL(CVTSS2SD, CONVERT, 4), MODEL(CVTSD2SS, CONVERT, 8),
    MODEL(CVTTSS2SI, TO_INTEGER, 4), MODEL(CVTTSD2SI, TO_INTEGER, 8),
};
/* clang-format on */

typedef struct Number {
    double value;
    bool is_known;
} Number;

static Number read_number(Cpu *cpu, const Operand *operand, size_t size)
{
    Wide wide = cpu_read_wide(cpu, operand);
    Number number = { .is_known = (~wide.known & low_bits(size)) == 0 };
    float narrow;

    memcpy(&narrow, wide.bytes, sizeof narrow);
    memcpy(&number.value, wide.bytes, sizeof number.value);
    number.value = size == sizeof narrow ? narrow : number.value;
    return number;
}

/* The rest of the register comes from the first source. */
static void write_bytes(Cpu *cpu, const Operand *first, const void *bytes, size_t size,
                        bool is_known)
{
    Wide wide = cpu_read_wide(cpu, first);

    memcpy(wide.bytes, bytes, size);
    wide.known = (wide.known & ~low_bits(size)) | (is_known ? low_bits(size) : 0);
    cpu_write_wide(cpu, cpu->operands, &wide, UINT64_MAX);
}

/* For these operations, rounding to a double first does not change a float. Which NaN comes out
 * depends on the order of the operands, so that is left unknown. */
static void write_number(Cpu *cpu, const Operand *first, Number number, size_t size)
{
    float narrow = (float)number.value;

    write_bytes(cpu, first, size == sizeof narrow ? (void *)&narrow : (void *)&number.value, size,
                number.is_known && !__builtin_isnan(number.value));
}

static double calculate(FloatOperation operation, double a, double b)
{
    switch (operation) {
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case MULTIPLY:
        return a * b;
    case DIVIDE:
        return a / b;
    case MINIMUM:
        return a < b ? a : b;
    case MAXIMUM:
        return a > b ? a : b;
    case ROOT:
        return _mm_cvtsd_f64(_mm_sqrt_pd(_mm_set_sd(b)));
    default:
        return b;
    }
}

static void compare_to_mask(Cpu *cpu, const Operand *sources, Number a, Number b, size_t size)
{
    uint64_t predicate = sources[2].imm.value.u;
    bool tests[] = { a.value == b.value, a.value < b.value, a.value <= b.value,
                     __builtin_isunordered(a.value, b.value) };
    uint64_t mask = tests[predicate & 3] != (predicate >> 2 & 1) ? UINT64_MAX : 0;

    write_bytes(cpu, sources, &mask, size, a.is_known && b.is_known && predicate < 8);
}

static void compare_to_flags(Cpu *cpu, Number a, Number b)
{
    if (a.is_known && b.is_known)
        cpu_set_flags(cpu, FLAG_ZF | FLAG_PF | FLAG_CF,
                      __builtin_isunordered(a.value, b.value)
                          ? UINT64_MAX
                          : (a.value == b.value) * FLAG_ZF | (a.value < b.value) * FLAG_CF);
}

static void from_integer(Cpu *cpu, const Operand *sources, size_t size)
{
    Value value = cpu_read(cpu, &sources[1]);
    int64_t integer = sign_extend(value.bits, sources[1].size);

    write_number(
        cpu, sources,
        (Number){ size == sizeof(float) ? (float)integer : (double)integer, value.is_known }, size);
}

static void to_integer(Cpu *cpu, Number number)
{
    __m128d value = _mm_set_sd(number.value);

    cpu_write(
        cpu, cpu->operands,
        (Value){ cpu->operands[0].size == 64 ? _mm_cvttsd_si64(value) : _mm_cvttsd_si32(value),
                 number.is_known });
}

bool execute_float(Cpu *cpu)
{
    const ZydisDecodedInstruction *instruction = &cpu->instruction;
    FloatModel model = models[instruction->mnemonic];
    FloatOperation operation = model.operation;

    /* The C library reads the x87 control word whenever it prints or parses a number. */
    if (instruction->mnemonic == ZYDIS_MNEMONIC_FNSTCW) {
        cpu_write(cpu, cpu->operands, known(DEFAULT_X87_CONTROL));
        return true;
    }

    /* CMPSD is also the name of a string instruction. */
    if (operation == NO_MODEL || instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ||
        instruction->meta.category == ZYDIS_CATEGORY_STRINGOP)
        return false;

    const Operand *sources =
        cpu->operands + instruction->operand_count_visible - (operation == COMPARE_TO_MASK ? 3 : 2);
    Number a = read_number(cpu, &sources[0], model.size),
           b = read_number(cpu, &sources[1], model.size);

    if (operation == COMPARE_TO_FLAGS)
        compare_to_flags(cpu, a, b);
    else if (operation == COMPARE_TO_MASK)
        compare_to_mask(cpu, sources, a, b, model.size);
    else if (operation == FROM_INTEGER)
        from_integer(cpu, sources, model.size);
    else if (operation == TO_INTEGER)
        to_integer(cpu, b);
    else
        write_number(cpu, sources,
                     (Number){ calculate(operation, a.value, b.value),
                               b.is_known && (a.is_known || operation >= ROOT) },
                     operation == CONVERT ? sizeof(float) + sizeof(double) - model.size
                                          : model.size);
    return true;
}
