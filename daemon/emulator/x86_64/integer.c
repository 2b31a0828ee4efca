/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Arithmetic on the general registers. */
#include "daemon/emulator/x86_64/cpu.h"

#define RESULT_FLAGS (FLAG_ZF | FLAG_SF | FLAG_PF)
#define ALL_FLAGS (RESULT_FLAGS | FLAG_CF | FLAG_OF)
#define STRING_ITEMS_MAX 1024

#define IS(name) (cpu->instruction.mnemonic == ZYDIS_MNEMONIC_##name)

typedef unsigned __int128 Double;

static unsigned width(const Cpu *cpu)
{
    return cpu->operands[0].size;
}

/* Cut to the width of the first operand. */
static Value input(Cpu *cpu, unsigned index)
{
    Value value = cpu_read(cpu, &cpu->operands[index]);

    return (Value){ value.bits & low_bits(width(cpu)), value.is_known };
}

static bool top_bit(const Cpu *cpu, uint64_t bits)
{
    return bits >> (width(cpu) - 1) & 1;
}

/* Sets the flags, and the first operand unless the instruction only compares. */
static void finish(Cpu *cpu, Value result, bool carry, bool overflow)
{
    result.bits &= low_bits(width(cpu));
    if (result.is_known)
        cpu_set_flags(cpu, ALL_FLAGS,
                      (result.bits == 0) * FLAG_ZF | top_bit(cpu, result.bits) * FLAG_SF |
                          !__builtin_parity(result.bits & 0xff) * FLAG_PF | carry * FLAG_CF |
                          overflow * FLAG_OF);
    if (cpu->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        cpu_write(cpu, cpu->operands, result);
}

static void add(Cpu *cpu, Value a, Value b, Value carry)
{
    Double sum = (Double)a.bits + b.bits + carry.bits;

    finish(cpu, (Value){ (uint64_t)sum, a.is_known && b.is_known && carry.is_known },
           sum >> width(cpu) & 1, top_bit(cpu, ~(a.bits ^ b.bits) & (a.bits ^ (uint64_t)sum)));
}

static void subtract(Cpu *cpu, Value a, Value b, Value borrow)
{
    Double rest = (Double)a.bits - b.bits - borrow.bits;

    finish(cpu, (Value){ (uint64_t)rest, a.is_known && b.is_known && borrow.is_known },
           rest >> width(cpu) & 1, top_bit(cpu, (a.bits ^ b.bits) & (a.bits ^ (uint64_t)rest)));
}

static void add_operands(Cpu *cpu)
{
    Value a = input(cpu, 0), b = input(cpu, 1);

    if (IS(XADD) && cpu->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
        cpu_write(cpu, &cpu->operands[1], a);
    add(cpu, a, b, IS(ADC) ? cpu_flag(cpu, FLAG_CF) : known(0));
    if (IS(XADD) && cpu->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
        cpu_write(cpu, &cpu->operands[1], a);
}

static void subtract_operands(Cpu *cpu)
{
    bool cancels = is_same_register(&cpu->operands[0], &cpu->operands[1]);

    subtract(cpu, cancels ? known(0) : input(cpu, 0), cancels ? known(0) : input(cpu, 1),
             IS(SBB) ? cpu_flag(cpu, FLAG_CF) : known(0));
}

static void count_by_one(Cpu *cpu)
{
    (IS(INC) ? add : subtract)(cpu, input(cpu, 0), known(1), known(0));
}

static void negate(Cpu *cpu)
{
    Value a = input(cpu, 0);

    if (IS(NEG))
        subtract(cpu, known(0), a, known(0));
    else
        cpu_write(cpu, cpu->operands, (Value){ ~a.bits, a.is_known });
}

static void combine_bits(Cpu *cpu)
{
    Value a = input(cpu, IS(ANDN)), b = input(cpu, 1 + IS(ANDN));
    Value result = { .is_known = a.is_known && b.is_known };

    if (IS(XOR)) {
        result.bits = a.bits ^ b.bits;
        result.is_known |= is_same_register(&cpu->operands[0], &cpu->operands[1]);
    } else if (IS(OR)) {
        result.bits = a.bits | b.bits;
        result.is_known |= b.is_known && b.bits == low_bits(width(cpu));
    } else {
        result.bits = (IS(ANDN) ? ~a.bits : a.bits) & b.bits;
    }
    finish(cpu, result, false, false);
}

static void shift(Cpu *cpu)
{
    unsigned n = width(cpu), from = cpu->instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    Value a = input(cpu, from), by = cpu_read(cpu, &cpu->operands[from + 1]);
    unsigned count = by.bits & (n == 64 ? 63 : 31);
    Value result = { a.bits, a.is_known && by.is_known };
    bool carry;

    if (IS(SHL) || IS(SHLX)) {
        result.bits <<= count;
        carry = (Double)a.bits << count >> n & 1;
    } else if (IS(SHR) || IS(SHRX) || IS(SAR) || IS(SARX)) {
        __int128 extended =
            IS(SAR) || IS(SARX) ? (__int128)sign_extend(a.bits, n) : (__int128)a.bits;
        result.bits = (uint64_t)(extended >> count);
        carry = extended * 2 >> count & 1;
    } else {
        unsigned left = IS(ROL) ? count % n : (n - count % n) % n;
        result.bits = a.bits << left | a.bits >> (n - left) % n;
        carry = IS(ROL) ? result.bits & 1 : top_bit(cpu, result.bits);
    }

    finish(cpu, result, carry, false);
    cpu->flags.known &= ~(uint64_t)(from ? 0 : FLAG_OF | (count >= n ? FLAG_CF : 0));
    if (by.is_known && count == 0)
        cpu->flags = cpu->flags_before;
}

static void shift_pair(Cpu *cpu)
{
    Value a = input(cpu, 0), b = input(cpu, 1), by = input(cpu, 2);
    unsigned n = width(cpu), count = by.bits & (n - 1);
    Double pair = IS(SHLD) ? ((Double)a.bits << n | b.bits) << count >> n
                           : ((Double)b.bits << n | a.bits) >> count;

    cpu_write(cpu, cpu->operands,
              (Value){ (uint64_t)pair, a.is_known && b.is_known && by.is_known && n > 16 });
}

/* The result of MUL or DIV. Of bytes, both halves are in AX. */
static void set_pair(Cpu *cpu, uint64_t high, uint64_t low, bool is_known)
{
    if (width(cpu) == 8) {
        cpu_set(cpu, RAX, 16, (Value){ high << 8 | (low & 0xff), is_known });
    } else {
        cpu_set(cpu, RAX, width(cpu), (Value){ low, is_known });
        cpu_set(cpu, RDX, width(cpu), (Value){ high, is_known });
    }
}

static void multiply(Cpu *cpu)
{
    unsigned n = width(cpu), visible = cpu->instruction.operand_count_visible;
    Value a =
        visible == 1 || IS(MULX) ? cpu_get(cpu, IS(MULX) ? RDX : RAX, n) : input(cpu, visible - 2);
    Value b = input(cpu, visible - 1);
    Double product = IS(IMUL) ? (Double)((__int128)sign_extend(a.bits, n) * sign_extend(b.bits, n))
                              : (Double)a.bits * b.bits;
    bool fits =
        IS(IMUL) ? (__int128)product == sign_extend((uint64_t)product, n) : product >> n == 0;
    bool is_known = a.is_known && b.is_known;

    if (is_known)
        cpu_set_flags(cpu, FLAG_CF | FLAG_OF, fits ? 0 : UINT64_MAX);
    if (visible == 1)
        set_pair(cpu, (uint64_t)(product >> n), (uint64_t)product, is_known);
    else
        cpu_write(cpu, &cpu->operands[IS(MULX)], (Value){ (uint64_t)product, is_known });
    if (IS(MULX))
        cpu_write(cpu, cpu->operands, (Value){ (uint64_t)(product >> n), is_known });
}

static void divide(Cpu *cpu)
{
    unsigned n = width(cpu);
    Value divisor = input(cpu, 0), low = cpu_get(cpu, RAX, n == 8 ? 16 : n);
    Value high = n == 8 ? known(low.bits >> 8) : cpu_get(cpu, RDX, n);
    Double dividend = (Double)high.bits << n | low.bits, by = divisor.bits;
    bool is_negative = IS(IDIV) && top_bit(cpu, high.bits),
         flips = IS(IDIV) && top_bit(cpu, divisor.bits);

    if (!divisor.is_known || !low.is_known || !high.is_known) {
        set_pair(cpu, 0, 0, false);
        return;
    }

    dividend = is_negative ? -dividend << (128 - 2 * n) >> (128 - 2 * n) : dividend;
    by = flips ? -by & low_bits(n) : by;

    /* A real processor would trap. */
    if (by == 0 || dividend / by >> (n - IS(IDIV)) != 0) {
        cpu->is_lost = true;
        return;
    }

    uint64_t quotient = (uint64_t)(dividend / by), rest = (uint64_t)(dividend % by);
    set_pair(cpu, is_negative ? -rest : rest, is_negative != flips ? -quotient : quotient, true);
}

static void move(Cpu *cpu)
{
    const Operand *source = &cpu->operands[1];
    Value value = IS(LEA) ? cpu_address(cpu, source) : cpu_read(cpu, source);

    if (IS(MOVSX) || IS(MOVSXD))
        value.bits = (uint64_t)sign_extend(value.bits, source->size);
    cpu_write(cpu, cpu->operands, value);
}

static void swap_bytes(Cpu *cpu)
{
    Value value = input(cpu, IS(MOVBE));

    cpu_write(cpu, cpu->operands,
              (Value){ __builtin_bswap64(value.bits) >> (64 - width(cpu)),
                       value.is_known && (IS(MOVBE) || width(cpu) > 16) });
}

static void extend_accumulator(Cpu *cpu)
{
    unsigned n = cpu->instruction.operand_width;
    bool into_rdx = IS(CWD) || IS(CDQ) || IS(CQO);
    Value value = cpu_get(cpu, RAX, into_rdx ? n : n / 2);

    value.bits =
        (uint64_t)(into_rdx ? sign_extend(value.bits, n) >> 63 : sign_extend(value.bits, n / 2));
    cpu_set(cpu, into_rdx ? RDX : RAX, n, value);
}

/* Memory is always the first operand, so it is written while its address still holds. */
static void exchange(Cpu *cpu)
{
    Value a = input(cpu, 0), b = input(cpu, 1);

    cpu_write(cpu, &cpu->operands[0], b);
    cpu_write(cpu, &cpu->operands[1], a);
}

static void compare_exchange(Cpu *cpu)
{
    Value old = input(cpu, 0), expected = cpu_get(cpu, RAX, width(cpu));

    cpu->is_lost |= !old.is_known || !expected.is_known;
    cpu_set_flags(cpu, FLAG_ZF, old.bits == expected.bits ? FLAG_ZF : 0);
    if (old.bits == expected.bits)
        cpu_write(cpu, cpu->operands, input(cpu, 1));
    else
        cpu_set(cpu, RAX, width(cpu), old);
}

static void test_bit(Cpu *cpu)
{
    Value a = input(cpu, 0), index = input(cpu, 1);
    uint64_t bit = UINT64_C(1) << index.bits % width(cpu);
    bool is_known = a.is_known && index.is_known;

    /* In memory, an index from a register can reach beyond the operand. */
    if (cpu->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
        (!index.is_known || index.bits >= width(cpu))) {
        cpu->is_lost |= !IS(BT);
        return;
    }

    cpu_set_flags(cpu, is_known ? FLAG_CF : 0, a.bits & bit ? FLAG_CF : 0);
    if (!IS(BT))
        cpu_write(cpu, cpu->operands,
                  (Value){ IS(BTS)   ? a.bits | bit
                           : IS(BTR) ? a.bits & ~bit
                                     : a.bits ^ bit,
                           is_known });
}

static void count_bits(Cpu *cpu)
{
    Value a = input(cpu, 1);
    unsigned n = width(cpu), highest = a.bits ? 63U - __builtin_clzll(a.bits) : UINT32_MAX;
    unsigned lowest = a.bits ? (unsigned)__builtin_ctzll(a.bits) : n;
    unsigned result = IS(POPCNT)  ? (unsigned)__builtin_popcountll(a.bits)
                      : IS(BSR)   ? highest
                      : IS(LZCNT) ? n - 1 - highest
                                  : lowest;
    bool is_scan = IS(BSF) || IS(BSR);

    if (a.is_known)
        cpu_set_flags(cpu, FLAG_ZF | FLAG_CF,
                      ((is_scan ? a.bits : result) == 0) * FLAG_ZF | (a.bits == 0) * FLAG_CF);
    else if (is_scan)
        cpu_set(cpu, ZydisRegisterGetId(cpu->operands[0].reg.value), 64, a);
    if (!is_scan || (a.is_known && a.bits))
        cpu_write(cpu, cpu->operands, (Value){ result, a.is_known });
}

static void select_bits(Cpu *cpu)
{
    Value a = input(cpu, 1), index = IS(BZHI) ? input(cpu, 2) : known(0);
    uint64_t x = a.bits, n = index.bits & 0xff;
    uint64_t result = IS(BZHI) ? x & low_bits(n) : IS(BLSR) ? x & (x - 1) : x ^ (x - 1);

    finish(cpu, (Value){ result, a.is_known && index.is_known },
           IS(BZHI) ? n >= width(cpu) : x == 0, false);
}

static void advance(Cpu *cpu, unsigned pointer, uint64_t step)
{
    Value value = cpu_get(cpu, pointer, 64);

    cpu_set(cpu, pointer, 64, (Value){ value.bits + step, value.is_known });
}

/* MOVS and STOS. */
static void copy_string(Cpu *cpu)
{
    bool repeats = cpu->instruction.attributes & ZYDIS_ATTRIB_HAS_REP;
    Value count = repeats ? cpu_get(cpu, RCX, 64) : known(1), is_backwards = cpu_flag(cpu, FLAG_DF);
    uint64_t step = is_backwards.bits ? -(uint64_t)(width(cpu) / 8) : width(cpu) / 8;

    cpu->is_lost |= !count.is_known || !is_backwards.is_known || count.bits > STRING_ITEMS_MAX ||
                    cpu->instruction.address_width != 64 ||
                    cpu->instruction.attributes & ZYDIS_ATTRIB_HAS_REPNE;
    for (uint64_t i = 0; i < count.bits && !cpu->is_lost; i++) {
        cpu_write(cpu, cpu->operands, input(cpu, 1));
        advance(cpu, RDI, step);
        if (cpu->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY)
            advance(cpu, RSI, step);
    }
    if (repeats)
        cpu_set(cpu, RCX, 64, known(0));
}

#define MODEL(name, function) [ZYDIS_MNEMONIC_##name] = function

/* clang-format off */
static void (*const models[ZYDIS_MNEMONIC_MAX_VALUE + 1])(Cpu *cpu) = {
    MODEL(MOV, move), MODEL(MOVZX, move), MODEL(MOVSX, move), MODEL(MOVSXD, move), MODEL(LEA, move),
    MODEL(BSWAP, swap_bytes), MODEL(MOVBE, swap_bytes),
    MODEL(XCHG, exchange), MODEL(CMPXCHG, compare_exchange),
    MODEL(CBW, extend_accumulator), MODEL(CWDE, extend_accumulator), MODEL(CDQE, extend_accumulator),
    MODEL(CWD, extend_accumulator), MODEL(CDQ, extend_accumulator), MODEL(CQO, extend_accumulator),
    MODEL(ADD, add_operands), MODEL(ADC, add_operands), MODEL(XADD, add_operands),
    MODEL(SUB, subtract_operands), MODEL(SBB, subtract_operands), MODEL(CMP, subtract_operands),
    MODEL(INC, count_by_one), MODEL(DEC, count_by_one), MODEL(NEG, negate), MODEL(NOT, negate),
    MODEL(MUL, multiply), MODEL(IMUL, multiply), MODEL(MULX, multiply),
    MODEL(DIV, divide), MODEL(IDIV, divide),
    MODEL(AND, combine_bits), MODEL(ANDN, combine_bits), MODEL(TEST, combine_bits),
    MODEL(OR, combine_bits), MODEL(XOR, combine_bits),
    MODEL(SHL, shift), MODEL(SHR, shift), MODEL(SAR, shift), MODEL(ROL, shift), MODEL(ROR, shift),
    MODEL(SHLX, shift), MODEL(SHRX, shift), MODEL(SARX, shift), MODEL(RORX, shift),
    MODEL(SHLD, shift_pair), MODEL(SHRD, shift_pair),
    MODEL(BT, test_bit), MODEL(BTS, test_bit), MODEL(BTR, test_bit), MODEL(BTC, test_bit),
    MODEL(BSF, count_bits), MODEL(BSR, count_bits), MODEL(POPCNT, count_bits),
    MODEL(TZCNT, count_bits), MODEL(LZCNT, count_bits),
    MODEL(BZHI, select_bits), MODEL(BLSR, select_bits), MODEL(BLSMSK, select_bits),
    MODEL(MOVSB, copy_string), MODEL(MOVSW, copy_string), MODEL(MOVSD, copy_string),
    MODEL(MOVSQ, copy_string), MODEL(STOSB, copy_string), MODEL(STOSW, copy_string),
    MODEL(STOSD, copy_string), MODEL(STOSQ, copy_string),
};
/* clang-format on */

bool execute_integer(Cpu *cpu)
{
    /* MOVSD is also the name of a move of floating point. */
    if (!models[cpu->instruction.mnemonic] ||
        (IS(MOVSD) && cpu->instruction.meta.category != ZYDIS_CATEGORY_STRINGOP))
        return false;

    models[cpu->instruction.mnemonic](cpu);
    return true;
}
