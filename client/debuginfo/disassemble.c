/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/debuginfo/disassemble.h"

#include <capstone.h>
#include <elf.h>

#include "client/util/library.h"
#include "common/base/log.h"

#define CALL(...) LIBRARY_CALL(library, __VA_ARGS__)
static void *library;

static const char *const x86_stores[] = { "mov", "add", "sub", "and", "or", "xor", "inc", "dec" };

static bool open_decoder(uint32_t machine, csh *ret)
{
    _cleanup_free_ char *name = must_asprintf("libcapstone.so.%d", CS_API_MAJOR);

    library = library ?: dlopen(name, RTLD_NOW);
    if (!library) {
        log_warning("cannot disassemble: %s", dlerror());
        return false;
    }
    if (machine == EM_AARCH64)
        return CALL(cs_open, CS_ARCH_ARM64, CS_MODE_ARM, ret) == CS_ERR_OK;
    return (machine == EM_X86_64 || machine == EM_386) &&
           CALL(cs_open, CS_ARCH_X86, machine == EM_386 ? CS_MODE_32 : CS_MODE_64, ret) ==
               CS_ERR_OK &&
           CALL(cs_option, *ret, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT) == CS_ERR_OK;
}

static Registers x86_register(unsigned id)
{
    static const unsigned families[][5] = {
        { X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
        { X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
        { X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
        { X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
        { X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
        { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
        { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
        { X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
    };
    static const unsigned eighths[] = { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B };

    for (size_t i = 0; id != X86_REG_INVALID && i < ELEMENTSOF(families); i++)
        ARRAY_FOREACH(member, families[i])
            if (id == *member)
                return UINT64_C(1) << i;
    ARRAY_FOREACH(eighth, eighths)
        if (id - *eighth < ELEMENTSOF(families))
            return UINT64_C(1) << (ELEMENTSOF(families) + id - *eighth);
    return id == X86_REG_EFLAGS ? REGISTER_FLAGS : 0;
}

static Registers arm64_register(unsigned id)
{
    if (id >= ARM64_REG_X0 && id <= ARM64_REG_X28)
        return UINT64_C(1) << (id - ARM64_REG_X0);
    if (id >= ARM64_REG_W0 && id <= ARM64_REG_W28)
        return UINT64_C(1) << (id - ARM64_REG_W0);
    return id == ARM64_REG_NZCV ? REGISTER_FLAGS : 0;
}

static void describe_x86(const cs_insn *decoded, Instruction *instruction)
{
    const cs_x86 *detail = &decoded->detail->x86;

    instruction->is_conditional = instruction->kind == INSTRUCTION_JUMP &&
                                  decoded->id != X86_INS_JMP && decoded->id != X86_INS_LJMP;
    if ((instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_CALL) &&
        detail->op_count == 1 && detail->operands->type == X86_OP_IMM)
        instruction->target = (uint64_t)detail->operands->imm;

    for (const cs_x86_op *operand = detail->operands; operand < detail->operands + detail->op_count;
         operand++)
        if (operand->type == X86_OP_MEM && decoded->id != X86_INS_LEA)
            instruction->addressing =
                x86_register(operand->mem.base) | x86_register(operand->mem.index);

    if ((decoded->id == X86_INS_ADD || decoded->id == X86_INS_SUB) &&
        detail->operands[0].type == X86_OP_IMM && detail->operands[1].type == X86_OP_REG)
        instruction->step =
            (int32_t)detail->operands[0].imm * (decoded->id == X86_INS_ADD ? INT64_C(1) : -1);

    /* Capstone 4 is often wrong about an operand's access. The destination comes last. */
    ARRAY_FOREACH(mnemonic, x86_stores)
        instruction->is_store |= startswith(decoded->mnemonic, *mnemonic) && detail->op_count > 0 &&
                                 detail->operands[detail->op_count - 1].type == X86_OP_MEM;
}

static void describe_arm64(const cs_insn *decoded, Instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const cs_arm64_op *last = &detail->operands[MAX(detail->op_count, 1) - 1];

    for (const cs_arm64_op *operand = detail->operands;
         operand < detail->operands + detail->op_count; operand++)
        if (operand->type == ARM64_OP_MEM)
            instruction->addressing =
                arm64_register(operand->mem.base) | arm64_register(operand->mem.index);

    instruction->is_store = startswith(decoded->mnemonic, "st");

    /* Capstone 4 leaves the flags out, and takes a comparison to write its first operand. */
    if (detail->cc != ARM64_CC_INVALID && detail->cc != ARM64_CC_AL)
        instruction->reads |= REGISTER_FLAGS;
    if (detail->update_flags)
        instruction->writes |= REGISTER_FLAGS;
    if (decoded->id == ARM64_INS_CMP || decoded->id == ARM64_INS_CMN ||
        decoded->id == ARM64_INS_TST || decoded->id == ARM64_INS_CCMP) {
        instruction->reads |= arm64_register(detail->operands->reg);
        instruction->writes = REGISTER_FLAGS;
    }

    /* Capstone 4 puts these into no group, or into that of the jumps. */
    if (decoded->id == ARM64_INS_BL || decoded->id == ARM64_INS_BLR)
        instruction->kind = INSTRUCTION_CALL;
    if (decoded->id == ARM64_INS_RET)
        instruction->kind = INSTRUCTION_RETURN;

    if (instruction->kind == INSTRUCTION_OTHER || last->type != ARM64_OP_IMM)
        return;
    instruction->target = (uint64_t)last->imm;
    instruction->is_conditional = detail->op_count > 1 || strchr(decoded->mnemonic, '.');
}

static void describe(uint32_t machine, csh decoder, const cs_insn *decoded,
                     Instruction *instruction)
{
    Registers (*find_register)(unsigned) = machine == EM_AARCH64 ? arm64_register : x86_register;
    uint8_t n_read = 0, n_written = 0;
    cs_regs read, written;

    if (CALL(cs_insn_group, decoder, decoded, CS_GRP_JUMP))
        instruction->kind = INSTRUCTION_JUMP;
    else if (CALL(cs_insn_group, decoder, decoded, CS_GRP_CALL))
        instruction->kind = INSTRUCTION_CALL;
    else if (CALL(cs_insn_group, decoder, decoded, CS_GRP_RET))
        instruction->kind = INSTRUCTION_RETURN;

    CALL(cs_regs_access, decoder, decoded, read, &n_read, written, &n_written);
    for (uint8_t i = 0; i < n_read; i++)
        instruction->reads |= find_register(read[i]);
    for (uint8_t i = 0; i < n_written; i++)
        instruction->writes |= find_register(written[i]);

    (machine == EM_AARCH64 ? describe_arm64 : describe_x86)(decoded, instruction);
}

void instructions_free(Instructions *instructions)
{
    VECTOR_FOREACH(instruction, instructions)
        free(instruction->text);
    vector_free(instructions);
}

bool disassemble(uint32_t machine, const uint8_t *code, size_t size, uint64_t address,
                 Instructions *out)
{
    csh decoder;

    if (!open_decoder(machine, &decoder))
        return false;
    CALL(cs_option, decoder, CS_OPT_DETAIL, CS_OPT_ON);

    cs_insn *decoded = CALL(cs_malloc, decoder);
    if (!decoded)
        out_of_memory();
    while (size > 0) {
        Instruction instruction = { .address = address };

        if (CALL(cs_disasm_iter, decoder, &code, &size, &address, decoded)) {
            instruction.size = decoded->size;
            instruction.text = must_asprintf(
                "%-*s%s", *decoded->op_str ? (int)MAX(strlen(decoded->mnemonic) + 1, 8) : 0,
                decoded->mnemonic, decoded->op_str);
            describe(machine, decoder, decoded, &instruction);
        } else {
            instruction.size = (uint32_t)MIN(size, machine == EM_AARCH64 ? 4 : 1);
            instruction.text = must_strdup("(unknown)");
            code += instruction.size;
            address += instruction.size;
            size -= instruction.size;
        }
        VECTOR_PUSH(out, instruction);
    }
    CALL(cs_free, decoded, 1);
    CALL(cs_close, &decoder);
    return true;
}
