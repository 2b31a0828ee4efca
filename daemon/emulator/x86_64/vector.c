/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What compilers use to copy and clear memory, and what the C library's string functions use, in
 * SSE, AVX and AVX-512. */
#include "daemon/emulator/x86_64/cpu.h"

typedef enum VectorOperation {
    NO_MODEL,
    MOVE,
    MOVE_SCALAR, /* the rest of a register is cleared, or kept */
    MOVE_LOW,
    MOVE_HIGH,
    BROADCAST,
    UNPACK_LOW,
    SHUFFLE,
    SIGNS,
    CLEAR_UPPER,
    MASK_TEST,
    MASK_UNPACK,

    /* The rest go lane by lane. */
    AND,
    AND_NOT,
    OR,
    XOR,
    XOR_NOT,
    TERNARY,
    ADD,
    SUBTRACT,
    MINIMUM,
    EQUAL,
    GREATER,
    COMPARE_SIGNED,
    COMPARE_UNSIGNED,
    ANY_COMMON,
    NO_COMMON,
} VectorOperation;

typedef struct VectorModel {
    uint8_t operation;
    uint8_t lane; /* in bytes */
} VectorModel;

#define ONE(name, operation, lane) [ZYDIS_MNEMONIC_##name] = { operation, lane }
#define BOTH(name, operation, lane) ONE(name, operation, lane), ONE(V##name, operation, lane)
#define MASKS(stem, operation)                                                                     \
    ONE(stem##B, operation, 1), ONE(stem##W, operation, 2), ONE(stem##D, operation, 4),            \
        ONE(stem##Q, operation, 8)
#define BITWISE(name, operation)                                                                   \
    BOTH(P##name, operation, 1), BOTH(name##PS, operation, 4), BOTH(name##PD, operation, 8),       \
        ONE(VP##name##D, operation, 4), ONE(VP##name##Q, operation, 8), MASKS(K##name, operation)

/* clang-format off */
static const VectorModel models[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    BOTH(MOVDQA, MOVE, 1), BOTH(MOVDQU, MOVE, 1), BOTH(MOVNTDQ, MOVE, 4),
    BOTH(MOVAPS, MOVE, 4), BOTH(MOVUPS, MOVE, 4), BOTH(MOVAPD, MOVE, 8), BOTH(MOVUPD, MOVE, 8),
    ONE(VMOVDQU8, MOVE, 1), ONE(VMOVDQU32, MOVE, 4), ONE(VMOVDQU64, MOVE, 8),
    ONE(VMOVDQA32, MOVE, 4), ONE(VMOVDQA64, MOVE, 8),
    BOTH(MOVD, MOVE_SCALAR, 4), BOTH(MOVQ, MOVE_SCALAR, 8), MASKS(KMOV, MOVE_SCALAR),
    BOTH(MOVSS, MOVE_LOW, 4), BOTH(MOVSD, MOVE_LOW, 8),
    BOTH(MOVHPS, MOVE_HIGH, 8), BOTH(MOVHPD, MOVE_HIGH, 8),
    ONE(VPBROADCASTB, BROADCAST, 1), ONE(VPBROADCASTD, BROADCAST, 4), ONE(VPBROADCASTQ, BROADCAST, 8),
    BOTH(PUNPCKLBW, UNPACK_LOW, 1), BOTH(PUNPCKLWD, UNPACK_LOW, 2), BOTH(PUNPCKLDQ, UNPACK_LOW, 4),
    BOTH(PUNPCKLQDQ, UNPACK_LOW, 8), BOTH(UNPCKLPD, UNPACK_LOW, 8), BOTH(MOVLHPS, UNPACK_LOW, 8),
    BOTH(PSHUFD, SHUFFLE, 4), BOTH(PMOVMSKB, SIGNS, 1), ONE(VZEROUPPER, CLEAR_UPPER, 1),
    MASKS(KORTEST, MASK_TEST), ONE(KUNPCKBW, MASK_UNPACK, 1), ONE(KUNPCKDQ, MASK_UNPACK, 4),
    BITWISE(AND, AND), BITWISE(ANDN, AND_NOT), BITWISE(OR, OR), BITWISE(XOR, XOR),
    MASKS(KXNOR, XOR_NOT), ONE(VPTERNLOGD, TERNARY, 4), ONE(VPTERNLOGQ, TERNARY, 8),
    BOTH(PADDB, ADD, 1), BOTH(PADDD, ADD, 4), BOTH(PADDQ, ADD, 8),
    BOTH(PSUBB, SUBTRACT, 1), BOTH(PSUBD, SUBTRACT, 4), BOTH(PSUBQ, SUBTRACT, 8),
    BOTH(PMINUB, MINIMUM, 1), BOTH(PMINUD, MINIMUM, 4),
    BOTH(PCMPEQB, EQUAL, 1), BOTH(PCMPEQD, EQUAL, 4), BOTH(PCMPGTB, GREATER, 1),
    ONE(VPCMPB, COMPARE_SIGNED, 1), ONE(VPCMPD, COMPARE_SIGNED, 4), ONE(VPCMPUB, COMPARE_UNSIGNED, 1),
    MASKS(VPTESTM, ANY_COMMON), MASKS(VPTESTNM, NO_COMMON),
};
/* clang-format on */

/* The current instruction, whatever its encoding. With one source, that is `b`. */
typedef struct Work {
    VectorOperation operation;
    size_t lane, n_lanes;
    const Operand *first, *second;
    Wide old, a, b;
    uint64_t immediate;
} Work;

static Value get_lane(const Wide *wide, size_t size, size_t index)
{
    Value value = { .is_known = (~wide->known >> index * size & low_bits(size)) == 0 };

    memcpy(&value.bits, wide->bytes + index * size, size);
    return value;
}

static void set_lane(Wide *wide, size_t size, size_t index, Value value)
{
    memcpy(wide->bytes + index * size, &value.bits, size);
    wide->known &= ~(low_bits(size) << index * size);
    wide->known |= value.is_known ? low_bits(size) << index * size : 0;
}

static bool compare(uint64_t predicate, bool is_equal, bool is_less)
{
    bool tests[] = { is_equal, is_less, is_equal || is_less, false };

    return tests[predicate & 3] != (predicate >> 2 & 1);
}

static uint64_t look_up(uint64_t table, uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t result = 0;

    for (unsigned row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

/* A comparison gives all ones or none. */
static uint64_t combine(const Work *work, uint64_t old, uint64_t a, uint64_t b)
{
    bool is_less = sign_extend(a, 8 * work->lane) < sign_extend(b, 8 * work->lane);

    switch (work->operation) {
    case AND:
        return a & b;
    case AND_NOT:
        return ~a & b;
    case OR:
        return a | b;
    case XOR:
        return a ^ b;
    case XOR_NOT:
        return ~(a ^ b);
    case TERNARY:
        return look_up(work->immediate, old, a, b);
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case MINIMUM:
        return MIN(a, b);
    case EQUAL:
        return -(uint64_t)(a == b);
    case GREATER:
        return -(uint64_t)(a != b && !is_less);
    case COMPARE_SIGNED:
    case COMPARE_UNSIGNED:
        return -(uint64_t)compare(work->immediate, a == b,
                                  work->operation == COMPARE_SIGNED ? is_less : a < b);
    default:
        return -(uint64_t)(((a & b) != 0) == (work->operation == ANY_COMMON));
    }
}

static Value combine_lane(const Work *work, size_t i)
{
    VectorOperation operation = work->operation;
    Value old = get_lane(&work->old, work->lane, i);
    Value a = get_lane(&work->a, work->lane, i), b = get_lane(&work->b, work->lane, i);

    /* This is how a register is cleared or filled. */
    bool cancels =
        is_same_register(work->first, work->second) &&
        (operation == XOR || operation == XOR_NOT || operation == SUBTRACT || operation == EQUAL);

    return (Value){ combine(work, old.bits, a.bits, b.bits),
                    cancels ||
                        (a.is_known && b.is_known && (old.is_known || operation != TERNARY)) };
}

static Value make_lane(const Cpu *cpu, const Work *work, size_t i)
{
    size_t lane = work->lane, within = i % (16 / lane), block = i - within;
    bool is_store = cpu->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;

    switch (work->operation) {
    case MOVE:
        return get_lane(&work->b, lane, i);
    case MOVE_SCALAR:
        return i == 0 ? get_lane(&work->b, lane, 0) : known(0);
    case MOVE_LOW:
        return get_lane(i == 0 || work->second->type == ZYDIS_OPERAND_TYPE_MEMORY ? &work->b
                                                                                  : &work->a,
                        lane, i);
    case MOVE_HIGH:
        return get_lane(i == 0 && !is_store ? &work->a : &work->b, lane, is_store);
    case BROADCAST:
        return get_lane(&work->b, lane, 0);
    case UNPACK_LOW:
        return get_lane(i % 2 ? &work->b : &work->a, lane, block + within / 2);
    case SHUFFLE:
        return get_lane(&work->b, lane, block + (work->immediate >> 2 * within & 3));
    case SIGNS:
        return (Value){ work->b.bytes[i] >> 7, work->b.known >> i & 1 };
    case MASK_UNPACK:
        return get_lane(i == 0 ? &work->b : &work->a, lane, 0);
    default:
        return combine_lane(work, i);
    }
}

/* A bit for each lane. */
static void write_bits(Cpu *cpu, const Work *work, Value mask)
{
    Value result = { 0, mask.is_known };

    for (size_t i = 0; i < work->n_lanes; i++) {
        Value value = mask.bits >> i & 1 ? make_lane(cpu, work, i) : known(0);

        result.bits |= (value.bits & 1) << i;
        result.is_known &= value.is_known;
    }
    cpu_write(cpu, cpu->operands, result);
}

static void write_lanes(Cpu *cpu, const Work *work, Value mask)
{
    bool zeroes = cpu->instruction.avx.mask.mode == ZYDIS_MASK_MODE_ZEROING;
    Wide result = { .known = UINT64_MAX };
    uint64_t selected = UINT64_MAX;

    for (size_t i = 0; i < work->n_lanes; i++) {
        if (!mask.is_known || mask.bits >> i & 1)
            set_lane(&result, work->lane, i, mask.is_known ? make_lane(cpu, work, i) : mask);
        else if (!zeroes)
            selected &= ~(low_bits(work->lane) << i * work->lane);
    }

    /* A mask register is written whole. */
    Operand whole = cpu->operands[0];
    if (whole.type == ZYDIS_OPERAND_TYPE_REGISTER &&
        ZydisRegisterGetClass(whole.reg.value) == ZYDIS_REGCLASS_MASK)
        whole.size = 64;
    cpu_write_wide(cpu, &whole, &result, selected);
}

static void test_masks(Cpu *cpu, const Work *work)
{
    Value a = get_lane(&work->a, work->lane, 0), b = get_lane(&work->b, work->lane, 0);

    if (a.is_known && b.is_known)
        cpu_set_flags(cpu, FLAG_ZF | FLAG_CF,
                      ((a.bits | b.bits) == 0) * FLAG_ZF |
                          ((a.bits | b.bits) == low_bits(8 * work->lane)) * FLAG_CF);
}

static void clear_upper(Cpu *cpu)
{
    for (Wide *vector = cpu->vectors; vector < cpu->vectors + 16; vector++) {
        memset(vector->bytes + 16, 0, sizeof vector->bytes - 16);
        vector->known |= ~low_bits(16);
    }
}

static void prepare(Cpu *cpu, VectorModel model, Work *work)
{
    const ZydisDecodedInstruction *instruction = &cpu->instruction;
    const Operand *last = cpu->operands + instruction->operand_count_visible - 1;
    bool has_immediate = last->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    size_t bytes = MAX(instruction->avx.vector_length / 8U, 16);

    *work = (Work){ model.operation, model.lane, bytes / model.lane, .second = last - has_immediate,
                    .immediate = has_immediate ? last->imm.value.u : 0 };
    work->first = work->second - 1;
    if (instruction->meta.category == ZYDIS_CATEGORY_KMASK)
        work->n_lanes = work->operation == MASK_UNPACK ? 2 : 1;
    if (work->operation == TERNARY)
        work->old = cpu_read_wide(cpu, cpu->operands);
    if (work->first->type == ZYDIS_OPERAND_TYPE_REGISTER)
        work->a = cpu_read_wide(cpu, work->first);
    work->b = cpu_read_wide(cpu, work->second);
}

bool execute_vector(Cpu *cpu)
{
    const ZydisDecodedInstruction *instruction = &cpu->instruction;
    VectorModel model = models[instruction->mnemonic];
    ZydisRegister mask_name = instruction->avx.mask.reg;
    Value mask = known(UINT64_MAX);
    Work work;

    if (mask_name > ZYDIS_REGISTER_K0)
        mask = cpu_read(cpu,
                        &(Operand){ .type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = mask_name });
    if (model.operation == NO_MODEL ||
        (model.operation == MOVE_LOW && mask_name > ZYDIS_REGISTER_K0) ||
        (instruction->avx.broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID &&
         model.operation != BROADCAST))
        return false;
    if (model.operation == CLEAR_UPPER) {
        clear_upper(cpu);
        return true;
    }

    prepare(cpu, model, &work);
    if (work.operation == MASK_TEST)
        test_masks(cpu, &work);
    else if (work.operation == SIGNS ||
             (work.operation >= EQUAL && instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX))
        write_bits(cpu, &work, mask);
    else
        write_lanes(cpu, &work, mask);
    return true;
}
