/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/debuginfo/disassemble.h"

#include <capstone.h>
#include <elf.h>

#include "client/util/library.h"
#include "common/base/log.h"

#define CALL(...) LIBRARY_CALL(library, __VA_ARGS__)
static void *library;

static bool open_decoder(uint32_t machine, csh *ret)
{
    _cleanup_free_ char *name = must_asprintf("libcapstone.so.%d", CS_API_MAJOR);

    library = library ?: dlopen(name, RTLD_NOW);
    if (!library) {
        log_warning("cannot show instructions: %s", dlerror());
        return false;
    }
    if (machine == EM_AARCH64)
        return CALL(cs_open, CS_ARCH_ARM64, CS_MODE_ARM, ret) == CS_ERR_OK;
    return (machine == EM_X86_64 || machine == EM_386) &&
           CALL(cs_open, CS_ARCH_X86, machine == EM_386 ? CS_MODE_32 : CS_MODE_64, ret) ==
               CS_ERR_OK &&
           CALL(cs_option, *ret, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT) == CS_ERR_OK;
}

static void describe_x86(csh decoder, const cs_insn *decoded, Instruction *instruction)
{
    const cs_x86 *detail = &decoded->detail->x86;
    bool jumps = CALL(cs_insn_group, decoder, decoded, CS_GRP_JUMP);

    instruction->is_conditional =
        jumps && decoded->id != X86_INS_JMP && decoded->id != X86_INS_LJMP;
    if ((jumps || CALL(cs_insn_group, decoder, decoded, CS_GRP_CALL)) && detail->op_count == 1 &&
        detail->operands->type == X86_OP_IMM)
        instruction->target = (uint64_t)detail->operands->imm;
}

static void describe_arm64(csh decoder, const cs_insn *decoded, Instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const cs_arm64_op *last = &detail->operands[MAX(detail->op_count, 1) - 1];

    if ((!CALL(cs_insn_group, decoder, decoded, CS_GRP_JUMP) && decoded->id != ARM64_INS_BL) ||
        last->type != ARM64_OP_IMM)
        return;
    instruction->target = (uint64_t)last->imm;
    instruction->is_conditional = detail->op_count > 1 || strchr(decoded->mnemonic, '.');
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
            (machine == EM_AARCH64 ? describe_arm64 : describe_x86)(decoder, decoded, &instruction);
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
