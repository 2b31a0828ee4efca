/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/emulator/emulate.h"

#include <asm/perf_regs.h>

#include "common/unwind/arch.h"
#include "daemon/emulator/x86_64/cpu.h"

#define INSTRUCTIONS_MAX 2048

void cpu_init(Cpu *cpu, const PerfRecord *record, Shadow *memory)
{
    static const uint8_t perf_names[] = {
        PERF_REG_X86_AX,  PERF_REG_X86_CX,  PERF_REG_X86_DX,  PERF_REG_X86_BX,
        PERF_REG_X86_SP,  PERF_REG_X86_BP,  PERF_REG_X86_SI,  PERF_REG_X86_DI,
        PERF_REG_X86_R8,  PERF_REG_X86_R9,  PERF_REG_X86_R10, PERF_REG_X86_R11,
        PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15,
    };
    const PerfSample *sample = &record->sample;

    *cpu = (Cpu){ .ip = perf_sample_register(sample, PERF_REG_X86_IP),
                  .flags = { perf_sample_register(sample, PERF_REG_X86_FLAGS), UINT64_MAX },
                  .memory = memory,
                  .tid = record->tid };
    for (size_t i = 0; i < ELEMENTSOF(perf_names); i++)
        cpu_set(cpu, i, 64, known(perf_sample_register(sample, perf_names[i])));
}

static bool decode(Cpu *cpu)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZydisDecoderContext context;
    ZydisDecoder decoder;

    size_t readable = __builtin_ctzll(~shadow_read_code(cpu->memory, cpu->ip, bytes, sizeof bytes));
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, bytes, readable,
                                                      &cpu->instruction)) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &cpu->instruction,
                                                   cpu->operands, cpu->instruction.operand_count));
}

/* Whether it traps, or may change more than its operands say. */
static bool has_hidden_effects(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_STRINGOP:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_IOSTRINGOP:
    case ZYDIS_CATEGORY_XSAVE:
    case ZYDIS_CATEGORY_XSAVEOPT:
    case ZYDIS_CATEGORY_RDWRFSGS:
    case ZYDIS_CATEGORY_AMX_TILE:
    case ZYDIS_CATEGORY_CLZERO:
    case ZYDIS_CATEGORY_AVX512_VP2INTERSECT: /* writes a pair of masks, and names one */
        return true;
    default:
        break;
    }
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_FXRSTOR:
    case ZYDIS_MNEMONIC_FXRSTOR64:
    case ZYDIS_MNEMONIC_FLDCW:
    case ZYDIS_MNEMONIC_LDMXCSR:
    case ZYDIS_MNEMONIC_VLDMXCSR:
    case ZYDIS_MNEMONIC_VZEROALL:
    case ZYDIS_MNEMONIC_BLSI: /* Zydis 4.0 is wrong about the flags of these four */
    case ZYDIS_MNEMONIC_VPTEST:
    case ZYDIS_MNEMONIC_VTESTPS:
    case ZYDIS_MNEMONIC_VTESTPD:
        return true;
    case ZYDIS_MNEMONIC_PAUSE: /* some processors exchange rax and r8 instead */
        return instruction->raw.rex.B;
    default:
        return instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED;
    }
}

static void forget_memory(Cpu *cpu, const Operand *operand)
{
    Value address = cpu_address(cpu, operand);

    cpu->is_lost |= operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN || operand->size == 0;
    for (unsigned done = 0; done < operand->size / 8U; done++)
        cpu_store(cpu, (Value){ address.bits + done, address.is_known }, 8, (Value){});
}

/* For an instruction without a model. Memory comes first, while its address is still known. */
static void forget_outputs(Cpu *cpu)
{
    const Operand *end = cpu->operands + cpu->instruction.operand_count;

    cpu->is_lost |= has_hidden_effects(&cpu->instruction);
    for (const Operand *operand = cpu->operands; operand < end; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            forget_memory(cpu, operand);

    for (const Operand *operand = cpu->operands; operand < end; operand++) {
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;

        /* A write that may not happen may not clear the upper half either. */
        Operand whole = *operand;
        if (ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_GPR32)
            whole.reg.value =
                ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
        cpu_write_wide(cpu, &whole, &(Wide){}, UINT64_MAX);
    }
}

bool cpu_step(Cpu *cpu)
{
    if (!decode(cpu))
        return false;

    const ZydisAccessedFlags *access = cpu->instruction.cpu_flags;
    cpu->flags_before = cpu->flags;
    cpu->flags.known &= ~(uint64_t)(access->modified | access->undefined);
    cpu->flags.known |= access->set_0 | access->set_1;
    cpu->flags.bits = (cpu->flags.bits & ~(uint64_t)access->set_0) | access->set_1;

    cpu->ip += cpu->instruction.length;
    cpu->has_jumped = false;
    if (!execute_flow(cpu) && !execute_integer(cpu) && !execute_float(cpu) && !execute_vector(cpu))
        forget_outputs(cpu);
    return !cpu->is_lost && !cpu->memory->is_full;
}

uint64_t emulate_stack_pointer(const PerfSample *sample)
{
    return sample->registers_abi == PERF_SAMPLE_REGS_ABI_64
               ? perf_sample_register(sample, PERF_REG_X86_SP)
               : 0;
}

void emulate(const PerfRecord *record, Shadow *memory, uint32_t max_branches,
             EmulatedStack *branch_stack)
{
    StreamBranchStack *out = &branch_stack->record.branch_stack;
    Cpu cpu;

    cpu_init(&cpu, record, memory);
    out->start = out->end = cpu.ip;
    out->n_branches = out->instructions = 0;

    while (out->n_branches < max_branches && out->instructions++ < INSTRUCTIONS_MAX &&
           cpu_step(&cpu) && !is_kernel_address(cpu.ip)) {
        if (cpu.has_jumped)
            branch_stack->branches[out->n_branches++] = (StreamBranch){ out->end, cpu.ip };
        out->end = cpu.ip;
    }
}
