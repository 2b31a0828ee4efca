/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/emulator/x86_64/cpu.h"

/* How far into its thread block glibc keeps the list of robust mutexes, at most. */
#define THREAD_BLOCK_BYTES 2048

/* Where a register's value lies. */
typedef struct Slot {
    Word *word; /* NULL for one that we do not keep */
    unsigned shift, bits;
} Slot;

static Value read_slot(Slot slot)
{
    uint64_t needed = low_bits(slot.bits / 8) << slot.shift / 8;

    return slot.word ? (Value){ slot.word->bits >> slot.shift & low_bits(slot.bits),
                                (slot.word->known & needed) == needed }
                     : (Value){};
}

static void write_slot(Slot slot, Value value)
{
    uint64_t bits = low_bits(slot.bits) << slot.shift;
    uint64_t bytes = low_bits(slot.bits / 8) << slot.shift / 8;

    /* A write of 32 bits clears the upper half. */
    if (slot.bits == 32)
        *slot.word = (Word){ 0, UINT8_MAX };
    slot.word->bits = (slot.word->bits & ~bits) | (value.bits << slot.shift & bits);
    slot.word->known = (uint8_t)((slot.word->known & ~bytes) | (value.is_known ? bytes : 0));
}

static Slot find_slot(Cpu *cpu, ZydisRegister name)
{
    if (name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15)
        return (Slot){ &cpu->general[name - ZYDIS_REGISTER_RAX], 0, 64 };
    if (name >= ZYDIS_REGISTER_EAX && name <= ZYDIS_REGISTER_R15D)
        return (Slot){ &cpu->general[name - ZYDIS_REGISTER_EAX], 0, 32 };
    if (name >= ZYDIS_REGISTER_AX && name <= ZYDIS_REGISTER_R15W)
        return (Slot){ &cpu->general[name - ZYDIS_REGISTER_AX], 0, 16 };
    if (name >= ZYDIS_REGISTER_AL && name <= ZYDIS_REGISTER_BL)
        return (Slot){ &cpu->general[name - ZYDIS_REGISTER_AL], 0, 8 };
    if (name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH)
        return (Slot){ &cpu->general[name - ZYDIS_REGISTER_AH], 8, 8 };
    if (name >= ZYDIS_REGISTER_SPL && name <= ZYDIS_REGISTER_R15B)
        return (Slot){ &cpu->general[RSP + name - ZYDIS_REGISTER_SPL], 0, 8 };
    if (name >= ZYDIS_REGISTER_K0 && name <= ZYDIS_REGISTER_K7)
        return (Slot){ &cpu->masks[name - ZYDIS_REGISTER_K0], 0, 64 };
    return (Slot){};
}

Value cpu_get(const Cpu *cpu, unsigned general, unsigned bits)
{
    Word copy = cpu->general[general];

    return read_slot((Slot){ &copy, 0, bits });
}

void cpu_set(Cpu *cpu, unsigned general, unsigned bits, Value value)
{
    write_slot((Slot){ &cpu->general[general], 0, bits }, value);
}

Wide *cpu_vector(Cpu *cpu, const Operand *operand)
{
    bool is_vector = operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                     operand->reg.value >= ZYDIS_REGISTER_XMM0 &&
                     operand->reg.value <= ZYDIS_REGISTER_ZMM31;

    return is_vector ? &cpu->vectors[(operand->reg.value - ZYDIS_REGISTER_XMM0) % 32] : NULL;
}

/* No sample has the FS base. But the kernel knows an address in the thread's block, which starts
 * with a pointer to itself and has a second such pointer two words on. */
static Value find_fs_base(Cpu *cpu)
{
    uint64_t inside = 0, size;

    if (TAKE_VALUE(cpu->fs_was_sought, true) ||
        syscall(SYS_get_robust_list, cpu->tid, &inside, &size) < 0 || inside < THREAD_BLOCK_BYTES)
        return cpu->fs_base;

    for (uint64_t at = inside & ~UINT64_C(63); at > inside - THREAD_BLOCK_BYTES; at -= 64) {
        uint64_t words[3];

        if (shadow_read(cpu->memory, at, words, sizeof words) == low_bits(sizeof words) &&
            words[0] == at && words[2] == at)
            return cpu->fs_base = known(at);
    }
    return cpu->fs_base;
}

static Value read_address_part(Cpu *cpu, ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_NONE)
        return known(0);
    return name == ZYDIS_REGISTER_RIP ? known(cpu->ip) : read_slot(find_slot(cpu, name));
}

Value cpu_address(Cpu *cpu, const Operand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    Value base = read_address_part(cpu, memory->base), segment = known(0);
    Value index = read_address_part(cpu, memory->index);
    uint64_t offset = base.bits + index.bits * memory->scale + (uint64_t)memory->disp.value;

    if (memory->type != ZYDIS_MEMOP_TYPE_AGEN && memory->segment == ZYDIS_REGISTER_FS)
        segment = find_fs_base(cpu);
    else if (memory->type != ZYDIS_MEMOP_TYPE_AGEN && memory->segment == ZYDIS_REGISTER_GS)
        segment = (Value){};
    return (Value){ segment.bits + (offset & low_bits(cpu->instruction.address_width)),
                    base.is_known && index.is_known && segment.is_known };
}

Value cpu_load(Cpu *cpu, Value address, unsigned bits)
{
    Value value = {};

    value.is_known = address.is_known && shadow_read(cpu->memory, address.bits, &value.bits,
                                                     bits / 8) == low_bits(bits / 8);
    return value;
}

void cpu_store(Cpu *cpu, Value address, unsigned bits, Value value)
{
    if (address.is_known)
        shadow_write(cpu->memory, address.bits, &value.bits, bits / 8,
                     value.is_known ? UINT64_MAX : 0);
    else
        cpu->is_lost = true;
}

Value cpu_read(Cpu *cpu, const Operand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return known(operand->imm.value.u);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size <= 64)
        return cpu_load(cpu, cpu_address(cpu, operand), operand->size);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return read_slot(find_slot(cpu, operand->reg.value));
    return (Value){};
}

void cpu_write(Cpu *cpu, const Operand *operand, Value value)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        cpu_store(cpu, cpu_address(cpu, operand), operand->size, value);
        return;
    }

    Slot slot = find_slot(cpu, operand->reg.value);
    if (slot.word)
        write_slot(slot, value);
    else if (operand->reg.value == ZYDIS_REGISTER_FS || operand->reg.value == ZYDIS_REGISTER_RIP)
        cpu->is_lost = true;
}

Wide cpu_read_wide(Cpu *cpu, const Operand *operand)
{
    const Wide *vector = cpu_vector(cpu, operand);
    size_t size = MIN(operand->size / 8U, sizeof vector->bytes);
    if (vector)
        return *vector;

    Wide wide = { .known = ~low_bits(size) };
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        Value address = cpu_address(cpu, operand);
        if (address.is_known)
            wide.known |= shadow_read(cpu->memory, address.bits, wide.bytes, size);
    } else {
        Value value = cpu_read(cpu, operand);
        memcpy(wide.bytes, &value.bits, sizeof value.bits);
        wide.known = value.is_known ? UINT64_MAX : wide.known;
    }
    return wide;
}

static void store_wide(Cpu *cpu, Value address, const Wide *value, uint64_t selected)
{
    cpu->is_lost |= !address.is_known;

    /* One run of selected bytes at a time. */
    while (selected && address.is_known) {
        unsigned start = __builtin_ctzll(selected);
        unsigned n = selected == UINT64_MAX ? 64 : __builtin_ctzll(~(selected >> start));

        shadow_write(cpu->memory, address.bits + start, value->bytes + start, n,
                     value->known >> start);
        selected &= ~(low_bits(n) << start);
    }
}

void cpu_write_wide(Cpu *cpu, const Operand *operand, const Wide *value, uint64_t selected)
{
    Wide *vector = cpu_vector(cpu, operand);

    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        store_wide(cpu, cpu_address(cpu, operand), value, selected & low_bits(operand->size / 8));
    } else if (vector) {
        /* An instruction of AVX clears what lies beyond the register that it names. */
        size_t size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) / 8;
        bool clears = cpu->instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;

        selected &= low_bits(size);
        for (size_t i = 0; i < sizeof vector->bytes; i++)
            if (selected >> i & 1 || (clears && i >= size))
                vector->bytes[i] = i < size ? value->bytes[i] : 0;
        vector->known = (vector->known & ~selected) | (value->known & selected) |
                        (clears ? ~low_bits(size) : 0);
    } else {
        uint64_t needed = low_bits(MIN(operand->size, 64) / 8);
        Value scalar = { .is_known = (value->known & needed) == needed };

        memcpy(&scalar.bits, value->bytes, sizeof scalar.bits);
        cpu_write(cpu, operand, scalar);
    }
}

void cpu_set_flags(Cpu *cpu, uint64_t which, uint64_t bits)
{
    which &= cpu->instruction.cpu_flags->modified;
    cpu->flags.bits = (cpu->flags.bits & ~which) | (bits & which);
    cpu->flags.known |= which;
}
