/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The emulator against this machine's processor, which steps a child through the same code. */
#include <cpuid.h>
#include <elf.h>
#include <regex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "common/base/io.h"
#include "daemon/emulator/emulate.h"
#include "daemon/emulator/x86_64/cpu.h"
#include "tests/unit/unit.h"

#define COMPARED_FLAGS (FLAG_CF | FLAG_PF | FLAG_ZF | FLAG_SF | FLAG_DF | FLAG_OF)
#define SCRATCH_BYTES 1024

typedef struct Child {
    pid_t pid;
    int memory;
    Shadow shadow;
    struct user_regs_struct registers;
    uint8_t extended[16 * KIB];
    struct iovec extended_part;
} Child;

static Child child;

static void load_registers(void)
{
    child.extended_part = (struct iovec){ child.extended, sizeof child.extended };
    assert_return_code(ptrace(PTRACE_GETREGS, child.pid, 0, &child.registers), errno);
    assert_return_code(ptrace(PTRACE_GETREGSET, child.pid, NT_X86_XSTATE, &child.extended_part),
                       errno);
}

/* Returns whether the instruction ran. */
static bool step(void)
{
    int status;

    assert_return_code(ptrace(PTRACE_SINGLESTEP, child.pid, 0, 0), errno);
    assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
    assert_true(WIFSTOPPED(status));
    load_registers();
    return WSTOPSIG(status) == SIGTRAP;
}

static void start_child(void (*work)(void))
{
    child = (Child){ .pid = fork() };
    if (child.pid == 0) {
        work();
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) < 0)
            _exit(1);
        for (raise(SIGSTOP);;)
            work();
    }

    _cleanup_free_ char *path = must_asprintf("/proc/%d/mem", child.pid);
    int status;
    assert_true(waitpid(child.pid, &status, 0) == child.pid && WIFSTOPPED(status));
    child.memory = open(path, O_RDWR | O_CLOEXEC);
    assert_return_code(child.memory, errno);
    load_registers();
}

static int end_child(void **state)
{
    kill(child.pid, SIGKILL);
    waitpid(child.pid, NULL, 0);
    close(child.memory);
    shadow_done(&child.shadow);
    return 0;
}

static unsigned long long *general(size_t number)
{
    struct user_regs_struct *r = &child.registers;
    unsigned long long *all[] = { &r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp,
                                  &r->rsi, &r->rdi, &r->r8,  &r->r9,  &r->r10, &r->r11,
                                  &r->r12, &r->r13, &r->r14, &r->r15 };

    return all[number];
}

/* As the kernel would sample the child now. */
static PerfRecord sample_child(void)
{
    static uint64_t values[18];
    const struct user_regs_struct *r = &child.registers;

    memcpy(values,
           (uint64_t[18]){ r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp, r->rip,
                           r->eflags, r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14,
                           r->r15 },
           sizeof values);
    shadow_reset(&child.shadow, (ProcessMemory){ .fd = child.memory });
    return (PerfRecord){ .tid = child.pid,
                         .sample = { .registers = values, .registers_mask = 0xff03ff } };
}

/* NULL if this processor lacks that part of XSAVE's state. */
static uint8_t *extended_state(unsigned part, size_t offset)
{
    static unsigned starts[8];
    unsigned size, ignored;

    if (!starts[part] &&
        !(__get_cpuid_count(0xd, part, &size, &starts[part], &ignored, &ignored) && size))
        starts[part] = UINT32_MAX;
    return starts[part] < child.extended_part.iov_len ? child.extended + starts[part] + offset
                                                      : NULL;
}

static uint8_t *vector_byte(size_t number, size_t byte)
{
    if (number >= 16)
        return extended_state(7, 64 * (number - 16) + byte);
    if (byte < 16)
        return child.extended + 160 + 16 * number + byte;
    return byte < 32 ? extended_state(2, 16 * number + byte - 16)
                     : extended_state(6, 32 * number + byte - 32);
}

static bool has_bytes(const void *claimed, const void *real, size_t size, uint64_t known_bytes)
{
    for (size_t i = 0; real && i < size; i++)
        if (known_bytes >> i & 1 && ((const uint8_t *)claimed)[i] != ((const uint8_t *)real)[i])
            return false;
    return true;
}

static bool registers_agree(const Cpu *cpu)
{
    bool agree = cpu->ip == child.registers.rip && ((cpu->flags.bits ^ child.registers.eflags) &
                                                    cpu->flags.known & COMPARED_FLAGS) == 0;

    for (size_t i = 0; i < 16; i++)
        agree &= has_bytes(&cpu->general[i].bits, general(i), 8, cpu->general[i].known);
    for (size_t i = 0; i < 8; i++)
        agree &= has_bytes(&cpu->masks[i].bits, extended_state(5, 8 * i), 8, cpu->masks[i].known);
    for (size_t i = 0; i < 32; i++)
        for (size_t at = 0; at < 64; at += 16)
            agree &= has_bytes(cpu->vectors[i].bytes + at, vector_byte(i, at), 16,
                               cpu->vectors[i].known >> at);
    return agree;
}

static void assert_agreement(const Cpu *cpu, bool memory_agrees)
{
    ZydisFormatter formatter;
    char text[128];

    if (registers_agree(cpu) && memory_agrees)
        return;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterFormatInstruction(&formatter, &cpu->instruction, cpu->operands,
                                    cpu->instruction.operand_count_visible, text, sizeof text, 0,
                                    NULL);
    fail_msg("the processor disagrees on: %s", text);
}

/* A string instruction traps after each round. */
static bool step_whole(void)
{
    uint64_t ip = child.registers.rip;
    bool ran;

    for (int i = 0; (ran = step()) && child.registers.rip == ip && i < 100000; i++)
        continue;
    return ran;
}

static int compare_words(const void *left, const void *right)
{
    return strcasecmp(left, right) ?: strcmp(left, right);
}

/* Mostly the C library, with whatever instructions it picks for this processor. */
static void use_the_library(void)
{
    static uint64_t seed;
    static volatile double sink;
    char words[6][100], copy[100];
    regex_t pattern;

    ARRAY_FOREACH(word, words) {
        snprintf(*word, sizeof *word, "%0*x Word %.3f", (int)random_below(&seed, 70),
                 (unsigned)random_below(&seed, 1000), sink);
        sink = strtod(strrchr(*word, ' '), NULL) / 2 + (double)strlen(*word);
        memset(copy, 0, strlen(*word) + 1);
        memmove(copy, *word, strnlen(*word, sizeof copy - 1) - random_below(&seed, 5));
        sink += memcmp(copy, *word, strlen(*word)) < 0 && strchr(copy, 'W') &&
                memchr(copy, '.', sizeof copy) && sink > 9;
    }
    qsort(words, ELEMENTSOF(words), sizeof *words, compare_words);
    if (random_below(&seed, 8) == 0 && regcomp(&pattern, "[a-f]+ W", REG_EXTENDED) == 0)
        regfree(&pattern);
}

static void branch_stacks_equal_single_steps(void **state)
{
    size_t whole = 0, n = 150;

    start_child(use_the_library);
    for (size_t i = 0; i < n; i++) {
        PerfRecord record = sample_child();
        EmulatedStack branch_stack;

        emulate(&record, &child.shadow, EMULATED_BRANCHES_MAX, &branch_stack);
        whole += branch_stack.record.branch_stack.n_branches == EMULATED_BRANCHES_MAX;

        /* Whatever is no branch leads to the next instruction, at most 15 bytes on. */
        for (const StreamBranch *branch = branch_stack.branches;
             branch < branch_stack.branches + branch_stack.record.branch_stack.n_branches;
             branch++) {
            for (uint64_t ip; (ip = child.registers.rip) != branch->from;) {
                assert_true(step_whole());
                assert_in_range(child.registers.rip, ip + 1, MIN(ip + 15, branch->from));
            }
            assert_true(step());
            assert_int_equal(child.registers.rip, branch->to);
        }

        /* Samples are apart, or one stretch that needs vector registers would end many branch
         * stacks. */
        for (int j = 0; j < 50; j++)
            assert_true(step_whole());
    }
    print_message("%zu of %zu branch stacks are whole\n", whole, n);
    assert_true(whole > n * 3 / 4);
}

static void all_that_is_known_is_right_at_each_step(void **state)
{
    start_child(use_the_library);
    for (int steps = 0; steps < 25000; steps++) {
        PerfRecord record = sample_child();
        Cpu cpu;

        cpu_init(&cpu, &record, &child.shadow);
        for (int i = 0; i < 2000 && cpu_step(&cpu); i++, steps++) {
            assert_true(step_whole());
            assert_agreement(&cpu, true);
        }
        assert_true(step_whole());
    }
}

/* Values that often meet an edge, and often each other. */
static void fill(uint64_t *seed, void *out, size_t size)
{
    static const double numbers[] = {
        0, -0.0, 1.5, -3e9, 1e300, __builtin_nan(""), __builtin_inf()
    };

    for (size_t at = 0; out && at < size; at += 8) {
        uint64_t bits = random_next(seed), n = random_below(seed, 64);
        uint64_t choices[] = {
            bits, bits >> n, -(bits >> n), UINT64_C(1) << n, n % 3, bits & 0x8100810081008100, 0
        };

        memcpy(&choices[6], &numbers[n % ELEMENTSOF(numbers)], 8);
        memcpy((uint8_t *)out + at, &choices[random_below(seed, ELEMENTSOF(choices))], 8);
    }
}

static void pick_instruction(uint64_t *seed, uint8_t code[16])
{
    static const char *const starts[] = {
        "",         "\x48",     "\x66",         "\x41",         "\x0f",     "\x48\x0f", "\x66\x0f",
        "\xf2\x0f", "\xf3\x0f", "\xf3\x48\x0f", "\xf2\x48\x0f", "\xf3",     "\xc5",     "\xc5",
        "\xc4\xe1", "\xc4\xe2", "\xc4\xe3",     "\x62\xf1",     "\x62\xe1", "\x62\xf2", "\x62\xf3"
    };
    const char *start = starts[random_below(seed, ELEMENTSOF(starts))];
    ZydisDecodedInstruction instruction;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    do
        for (size_t i = 0; i < 16; i++)
            code[i] = i < strlen(start) ? start[i] : (uint8_t)random_next(seed);
    while (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code, 16, &instruction)));
}

/* Gives the child and CPU one random state, of which CPU knows most. */
static void scramble(uint64_t *seed, Cpu *cpu, uint8_t *page)
{
    uint8_t contents[SCRATCH_BYTES + 16];

    fill(seed, contents, SCRATCH_BYTES);
    pick_instruction(seed, contents + SCRATCH_BYTES);
    assert_int_equal(pwrite(child.memory, contents, sizeof contents, (off_t)page), sizeof contents);

    for (size_t i = 0; i < 16; i++) {
        fill(seed, general(i), 8);
        if (i == RSP || random_below(seed, 2))
            *general(i) = (uintptr_t)page + SCRATCH_BYTES / 2 + 64UL * random_below(seed, 2);
    }
    child.registers.rip = (uintptr_t)page + SCRATCH_BYTES;
    child.registers.eflags = 0x202 | (random_next(seed) & COMPARED_FLAGS);

    PerfRecord record = sample_child();
    cpu_init(cpu, &record, &child.shadow);
    for (size_t i = 0; i < 32; i++)
        for (size_t at = 0; at < 64 && vector_byte(i, at); at += 16) {
            fill(seed, vector_byte(i, at), 16);
            memcpy(cpu->vectors[i].bytes + at, vector_byte(i, at), 16);
            cpu->vectors[i].known |= low_bits(16) << at;
        }
    for (size_t i = 0; i < 8 && extended_state(5, 0); i++) {
        fill(seed, extended_state(5, 8 * i), 8);
        memcpy(&cpu->masks[i].bits, extended_state(5, 8 * i), 8);
        cpu->masks[i].known = UINT8_MAX;
    }

    cpu->general[random_below(seed, 16)] = cpu->masks[random_below(seed, 8)] =
        (Word){ random_next(seed), 0 };
    cpu->vectors[random_below(seed, 32)] = (Wide){};
    if (random_below(seed, 8) == 0)
        cpu->flags = (Flags){ random_next(seed), 0 };
}

static void do_nothing(void)
{
}

static void random_instructions_agree(void **state)
{
    uint8_t *page =
        mmap(NULL, 4 * KIB, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t seed = 1, compared = 0,
             n = strtoull(getenv("PROFD_TEST_INSTRUCTIONS") ?: "40000", NULL, 10);

    start_child(do_nothing);
    Child clean = child;

    /* The parts that XSAVE found unused would otherwise be left as they are. */
    clean.extended[512] |= 2 | (extended_state(2, 0) ? 4 : 0) | (extended_state(5, 0) ? 0xe0 : 0);
    for (uint64_t i = 0; i < n; i++) {
        uint8_t claimed[64], real[SCRATCH_BYTES];
        bool memory_agrees = true;
        Cpu cpu;

        child.registers = clean.registers;
        child.registers.orig_rax = UINT64_MAX;
        memcpy(child.extended, clean.extended, clean.extended_part.iov_len);
        scramble(&seed, &cpu, page);
        for (size_t at = 0; at < SCRATCH_BYTES; at += sizeof claimed)
            shadow_read(&child.shadow, (uintptr_t)page + at, claimed, sizeof claimed);

        uint64_t ip = cpu.ip;
        if (!cpu_step(&cpu) || cpu.ip == ip)
            continue;
        assert_return_code(ptrace(PTRACE_SETREGS, child.pid, 0, &child.registers), errno);
        assert_return_code(ptrace(PTRACE_SETREGSET, child.pid, NT_X86_XSTATE, &child.extended_part),
                           errno);
        if (!step_whole())
            continue;

        assert_int_equal(pread(child.memory, real, sizeof real, (off_t)page), sizeof real);
        for (size_t at = 0; at < sizeof real; at += sizeof claimed)
            memory_agrees &= has_bytes(
                claimed, real + at, sizeof claimed,
                shadow_read(&child.shadow, (uintptr_t)page + at, claimed, sizeof claimed));
        assert_agreement(&cpu, memory_agrees);
        compared++;
    }
    print_message("%zu instructions were compared\n", (size_t)compared);
    assert_true(compared > n / 8);
    munmap(page, 4 * KIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(branch_stacks_equal_single_steps, end_child),
        cmocka_unit_test_teardown(all_that_is_known_is_right_at_each_step, end_child),
        cmocka_unit_test_teardown(random_instructions_agree, end_child),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
