/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stacks here are laid out by each processor's ABI, and by the CFI that stands beside them. */
#include "common/base/io.h"
#include "common/unwind/unwind.h"
#include "tests/unit/made-up-elf.h"
#include "tests/unit/unit.h"

#define CODE UINT64_C(0x550000000000)
#define VDSO UINT64_C(0x7f0000000000)
#define STACK UINT64_C(0x7ffc00000000)
#define JUNK UINT64_C(0x1234)
#define STACK_WORDS 4096

/* DWARF's numbers. */
enum {
    RCX = 2,
    RBX = 3,
    RBP = 6,
    RSP = 7,
    RIP = 16
};
enum {
    X8 = 8,
    X19 = 19,
    X29 = 29,
    X30 = 30,
    SP = 31,
    PC = 32
};

/* Both tables start with these. FRAMED finds its frame by the frame pointer, and OWN_BASE by
 * another preserved register, which SAVER saves and reuses. */
enum {
    START,
    MAIN,
    LEAF,
    FRAMED,
    OWN_BASE,
    SAVER,
    BARE,
    STUCK,
    REALIGNED,
    STUB,
    RESTORER,
    AFTER_RESTORER,
    LOOKALIKE
};

static const MadeUpFunction x86_64_functions[] = {
    { "start", WITH_CFI(DW_CFA_undefined, RIP) },
    { "main", WITH_CFI(DW_CFA_advance_loc | 4, DW_CFA_def_cfa_offset, 32) },
    { "leaf", WITH_CFI(DW_CFA_nop) },
    { "framed", WITH_CFI(DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | RBP, 2,
                         DW_CFA_advance_loc | 3, DW_CFA_def_cfa_register, RBP,
                         DW_CFA_advance_loc | 60, DW_CFA_def_cfa, RSP, 8) },
    { "own_base", WITH_CFI(DW_CFA_def_cfa, RBX, 16) },
    { "saver", WITH_CFI(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | RBX, 2) },
    { .name = "bare" },
    { "stuck", WITH_CFI(DW_CFA_def_cfa_offset, 0) },
    /* As GCC has it: the CFA is stored below the frame pointer. */
    { "realigned", WITH_CFI(DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78, DW_OP_deref,
                            DW_CFA_expression, RBP, 2, DW_OP_breg6, 0) },
    /* As ld has it for the PLT: from its byte 11 on, a stub has pushed a word. */
    { "stub", WITH_CFI(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15,
                       DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus) },
    /* The interrupted stack pointer and instruction pointer are the two words on top. */
    { "restorer",
      WITH_CFI(DW_CFA_def_cfa_expression, 3, DW_OP_breg7, 0, DW_OP_deref, DW_CFA_expression, RIP, 2,
               DW_OP_breg7, 8),
      .is_signal_frame = true },
    { "after_restorer", WITH_CFI(DW_CFA_nop) },
    /* "mov $15, %r8d; syscall" ends with the bytes of a signal trampoline. */
    { "lookalike", WITH_CFI(DW_CFA_nop), .code = "\x41\xb8\x0f\0\0\0\x0f\x05", .code_size = 8 },
};

static const MadeUpFunction aarch64_functions[] = {
    { "start", WITH_CFI(DW_CFA_undefined, X30) },
    { "main", WITH_CFI(DW_CFA_advance_loc | 4, DW_CFA_def_cfa_offset, 32, DW_CFA_offset | X29, 4,
                       DW_CFA_offset | X30, 3) },
    { "leaf", WITH_CFI(DW_CFA_nop) },
    { "framed", WITH_CFI(DW_CFA_def_cfa, X29, 16, DW_CFA_offset | X29, 2, DW_CFA_offset | X30, 1) },
    { "own_base", WITH_CFI(DW_CFA_def_cfa, X19, 16, DW_CFA_offset | X30, 1) },
    { "saver",
      WITH_CFI(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | X19, 2, DW_CFA_offset | X30, 1) },
    { .name = "bare" },
    { "stuck", WITH_CFI(DW_CFA_offset | X30, 0) },
};

typedef struct Thread {
    const Architecture *architecture;
    AddressSpace *space;
    Registers registers;
    uint64_t words[STACK_WORDS]; /* from STACK upwards */
    size_t n_words;
    bool is_in_kernel;
    UserStack stack;
} Thread;

static uint64_t in(size_t function)
{
    return CODE + function_offset(function) + 32;
}

static uint64_t word_address(size_t index)
{
    return STACK + 8 * index;
}

static void map_functions(Thread *thread, FileKind kind, uint64_t start,
                          const MadeUpFunction *functions, size_t n)
{
    _cleanup_vector_ Buffer image = {};

    made_up_elf(&image, thread->architecture->machine, functions, n);
    MappedFile *file = mapped_file_new(FILE_ON_DISK, "/made-up", &(FileIdentity){},
                                       sealed_file_create("elf", image.items, image.n));
    mapped_file_load(file);
    assert_non_null(file->binary);
    file->kind = kind;
    space_map(&thread->space, &(Mapping){ start, start + function_offset(n), 0, file });
    mapped_file_unref(file);
}

static int set_up_x86_64(void **state)
{
    Thread *thread = *state = NEW(Thread);

    thread->architecture = &architecture_x86_64;
    map_functions(thread, FILE_ON_DISK, CODE, x86_64_functions, ELEMENTSOF(x86_64_functions));
    return 0;
}

static int set_up_aarch64(void **state)
{
    Thread *thread = *state = NEW(Thread);

    thread->architecture = &architecture_aarch64;
    map_functions(thread, FILE_ON_DISK, CODE, aarch64_functions, ELEMENTSOF(aarch64_functions));
    map_functions(
        thread, FILE_VDSO, VDSO,
        (MadeUpFunction[]){ { .name = "before" },
                            { "__kernel_rt_sigreturn",
                              .code = (uint32_t[]){ 0xd2801168, 0xd4000001 }, .code_size = 8 } },
        2);
    return 0;
}

static int tear_down(void **state)
{
    Thread *thread = *state;

    space_unref(thread->space);
    free(thread);
    return 0;
}

static void push_words(Thread *thread, const uint64_t *words, size_t n)
{
    memcpy(thread->words + thread->n_words, words, n * sizeof *words);
    thread->n_words += n;
}

/* Adds words above those that the stack has. */
#define ADD_WORDS(thread, ...)                                                                     \
    push_words(thread, (uint64_t[]){ __VA_ARGS__ }, ELEMENTSOF(((uint64_t[]){ __VA_ARGS__ })))

/* Starts afresh, with an empty stack and junk in the other registers. */
static void stop_at(Thread *thread, uint64_t pc)
{
    for (unsigned number = 0; number < N_REGISTERS; number++)
        register_set(&thread->registers, number, JUNK);
    register_set(&thread->registers, thread->architecture->sp, STACK);
    register_set(&thread->registers, thread->architecture->pc, pc);
    thread->registers.pc = pc;
    thread->n_words = 0;
}

static void add_main_frame(Thread *thread)
{
    if (thread->architecture == &architecture_x86_64)
        ADD_WORDS(thread, JUNK, JUNK, JUNK, in(START));
    else
        ADD_WORDS(thread, 0, in(START), JUNK, JUNK);
}

static StackCopy copy_of(const Thread *thread)
{
    return (StackCopy){ STACK, (const uint8_t *)thread->words, .size = 8 * thread->n_words };
}

/* The names from the leaf on, and "..." if the stack is cut or "?" if it is guessed. */
static const char *describe(const UserStack *stack)
{
    static char text[16 * LIMIT_FRAMES];
    char *end = text;

    for (size_t i = 0; i < stack->n; i++) {
        const UserFrame *frame = &stack->frames[i];
        Symbol symbol = { .name = "?" };

        if (frame->file)
            binary_find_symbol(frame->file->binary, frame->offset, &symbol);
        end += sprintf(end, "%s%s", i > 0 ? " " : "", symbol.name);
    }
    sprintf(end, "%s", !stack->complete ? " ..." : stack->is_guessed ? " ?" : "");
    return text;
}

static SampledThread sampled(const Thread *thread, const StackCopy *copy)
{
    return (SampledThread){ thread->architecture, thread->space, &thread->registers, .copy = copy,
                            .is_in_kernel = thread->is_in_kernel };
}

static void unwind_copy(Thread *thread, StackCopy copy)
{
    SampledThread sample = sampled(thread, &copy);

    unwind_stack(&sample, &thread->stack);
}

static const char *unwound(Thread *thread)
{
    unwind_copy(thread, copy_of(thread));
    return describe(&thread->stack);
}

static void x86_64_rules_follow_a_prologue_and_an_epilogue(void **state)
{
    uint64_t framed = CODE + function_offset(FRAMED);
    Thread *thread = *state;

    stop_at(thread, framed);
    ADD_WORDS(thread, in(MAIN));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "framed main start");

    stop_at(thread, framed + 1);
    ADD_WORDS(thread, JUNK, in(MAIN));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "framed main start");

    stop_at(thread, framed + 4);
    register_set(&thread->registers, RBP, word_address(2));
    ADD_WORDS(thread, in(LEAF), in(LEAF), JUNK, in(MAIN));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "framed main start");

    /* After the pop, the caller's frame pointer is in its register, and its slot is not copied. */
    stop_at(thread, framed + 64);
    register_set(&thread->registers, RBP, word_address(2));
    ADD_WORDS(thread, in(FRAMED), JUNK, JUNK, in(START));
    assert_string_equal(unwound(thread), "framed framed start");
}

static void a_caller_is_placed_at_its_call_even_if_that_ends_the_function(void **state)
{
    Thread *thread = *state;

    stop_at(thread, in(LEAF));
    ADD_WORDS(thread, CODE + function_offset(MAIN + 1));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "leaf main start");
    assert_int_equal(thread->stack.frames[0].offset, in(LEAF)-CODE);
    assert_int_equal(thread->stack.frames[1].offset, function_offset(MAIN + 1) - 1);
}

static void a_saved_register_is_restored_for_the_callers_rule(void **state)
{
    Thread *thread = *state;

    stop_at(thread, in(SAVER));
    ADD_WORDS(thread, word_address(4), in(OWN_BASE), JUNK, JUNK, JUNK, in(MAIN));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "saver own_base main start");
}

static void expressions_find_a_realigned_frame(void **state)
{
    Thread *thread = *state;

    stop_at(thread, in(REALIGNED));
    register_set(&thread->registers, RBP, word_address(2));
    ADD_WORDS(thread, JUNK, word_address(6), word_address(7), JUNK, JUNK, in(FRAMED));
    ADD_WORDS(thread, JUNK, JUNK, in(START));
    assert_string_equal(unwound(thread), "realigned framed start");
}

static void expressions_follow_a_plt_stub_through_its_push(void **state)
{
    Thread *thread = *state;

    for (unsigned byte = 0; byte < 16; byte++) {
        stop_at(thread, in(STUB) + byte);
        if (byte >= 11)
            ADD_WORDS(thread, JUNK);
        ADD_WORDS(thread, in(MAIN));
        add_main_frame(thread);
        assert_string_equal(unwound(thread), "stub main start");
    }
}

static void a_signal_frame_leads_to_the_very_instruction_that_it_interrupted(void **state)
{
    Thread *thread = *state;

    stop_at(thread, in(LEAF));
    ADD_WORDS(thread, in(RESTORER), word_address(5), CODE + function_offset(FRAMED), JUNK, JUNK);
    ADD_WORDS(thread, in(MAIN));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "leaf restorer framed main start");
}

static void x86_64_tells_the_end_of_a_trampoline_from_the_next_function(void **state)
{
    const uint64_t end = CODE + function_offset(AFTER_RESTORER);
    Thread *thread = *state;

    stop_at(thread, end);
    register_set(&thread->registers, RCX, end);
    ADD_WORDS(thread, word_address(2), in(LEAF), in(MAIN));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "restorer leaf main start");

    stop_at(thread, end);
    ADD_WORDS(thread, in(MAIN));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "after_restorer main start");

    /* The kernel has restored RCX, and not yet the pc. */
    stop_at(thread, end);
    thread->is_in_kernel = true;
    ADD_WORDS(thread, word_address(2), in(LEAF), in(MAIN));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "restorer leaf main start ?");
}

static void x86_64_finds_no_trampoline_inside_another_instruction(void **state)
{
    const uint64_t end = CODE + function_offset(LOOKALIKE) + 8;
    Thread *thread = *state;

    stop_at(thread, end);
    register_set(&thread->registers, RCX, end);
    ADD_WORDS(thread, in(MAIN));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "lookalike main start");
}

static void x86_64_names_a_trampoline_by_its_first_byte(void **state)
{
    Thread *thread = *state;

    stop_at(thread, in(LEAF));
    ADD_WORDS(thread, in(RESTORER), word_address(3), in(START));
    assert_string_equal(unwound(thread), "leaf restorer start");
    assert_int_equal(thread->stack.frames[1].address, in(RESTORER));
}

static void aarch64_passes_the_signal_trampoline_that_has_no_cfi(void **state)
{
    /* struct rt_sigframe: a siginfo, then a ucontext with its registers at byte 184. */
    const size_t registers = (128 + 184) / 8, frame_words = registers + 34 + 1;
    Thread *thread = *state;

    stop_at(thread, in(LEAF));
    register_set(&thread->registers, X30, VDSO + function_offset(1));
    thread->words[registers + X30] = in(MAIN);
    thread->words[registers + SP] = word_address(frame_words);
    thread->words[registers + PC] = CODE + function_offset(LEAF);
    thread->n_words = frame_words;
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "leaf __kernel_rt_sigreturn leaf main start");

    thread->n_words = registers + PC;
    assert_string_equal(unwound(thread), "leaf __kernel_rt_sigreturn ...");

    /* At each of its instructions, and in its system call. */
    for (uint64_t offset = 0; offset <= 8; offset += 4) {
        stop_at(thread, VDSO + function_offset(1) + offset);
        register_set(&thread->registers, X8, 139);
        thread->n_words = frame_words;
        add_main_frame(thread);
        assert_string_equal(unwound(thread), "__kernel_rt_sigreturn leaf main start");
    }
}

static void aarch64_follows_the_link_register_and_strips_signatures(void **state)
{
    const uint64_t signature = UINT64_C(0x2b) << 48;
    Thread *thread = *state;

    stop_at(thread, in(LEAF));
    register_set(&thread->registers, X30, in(FRAMED) | signature);
    register_set(&thread->registers, X29, word_address(2));
    ADD_WORDS(thread, JUNK, JUNK, word_address(4), in(MAIN) | signature);
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "leaf framed main start");
}

/* Signatures take all the bits that addresses leave. */
static void aarch64_strips_signatures_for_each_size_of_address(void **state)
{
    const unsigned sizes[] = { 39, 42, 47, 48 };
    Thread *thread = *state;

    ARRAY_FOREACH(bits, sizes) {
        uint64_t start = (UINT64_C(1) << *bits) - MIB;
        uint64_t signature = (UINT64_C(1) << 55) - (UINT64_C(1) << *bits);

        space_unref(TAKE_PTR(thread->space));
        map_functions(thread, FILE_ON_DISK, start, aarch64_functions,
                      ELEMENTSOF(aarch64_functions));
        stop_at(thread, in(LEAF)-CODE + start);
        register_set(&thread->registers, X30, (in(MAIN)-CODE + start) | signature);
        ADD_WORDS(thread, 0, (in(START)-CODE + start) | signature, JUNK, JUNK);
        assert_string_equal(unwound(thread), "leaf main start");
    }
}

static void a_copy_of_any_length_gives_the_frames_that_it_holds(void **state)
{
    Thread *thread = *state;
    size_t return_word = thread->architecture == &architecture_x86_64 ? 3 : 1;

    stop_at(thread, in(MAIN));
    for (size_t i = 0; i < 5; i++)
        thread->words[4 * i + return_word] = in(i < 4 ? MAIN : START);

    for (size_t bytes = 0; bytes <= 20 * sizeof(uint64_t); bytes++) {
        /* A block of its own lets a sanitizer see a read past the end. */
        _cleanup_free_ uint8_t *data = memcpy(must_calloc(bytes ?: 1, 1), thread->words, bytes);
        size_t returns = (bytes / 8 + 3 - return_word) / 4;

        unwind_copy(thread, (StackCopy){ STACK, data, .size = bytes });
        assert_int_equal(thread->stack.n, 1 + returns);
        assert_int_equal(thread->stack.complete, returns == 5);
        assert_int_equal(thread->stack.exceeds_copy, returns < 5);
    }
}

static void a_stack_is_cut_at_an_unmapped_caller_and_at_the_limit(void **state)
{
    Thread *thread = *state;

    stop_at(thread, in(LEAF));
    ADD_WORDS(thread, JUNK);
    assert_string_equal(unwound(thread), "leaf ...");

    for (size_t depth = LIMIT_FRAMES; depth <= LIMIT_FRAMES + 1; depth++) {
        stop_at(thread, in(LEAF));
        while (thread->n_words < depth - 2)
            ADD_WORDS(thread, in(LEAF));
        ADD_WORDS(thread, in(START));
        unwound(thread);
        assert_int_equal(thread->stack.n, LIMIT_FRAMES);
        assert_int_equal(thread->stack.complete, depth == LIMIT_FRAMES);
    }
}

static void x86_64_code_without_cfi_is_passed_by_its_stack_or_frame_pointer(void **state)
{
    Thread *thread = *state;

    for (size_t pushed = 0; pushed < 4; pushed++) {
        stop_at(thread, in(BARE));
        while (thread->n_words < pushed)
            ADD_WORDS(thread, CODE + function_offset(LEAF) + 1); /* no call precedes that */
        ADD_WORDS(thread, in(MAIN));
        add_main_frame(thread);
        assert_string_equal(unwound(thread), "bare main start ?");
    }

    stop_at(thread, in(BARE));
    register_set(&thread->registers, RBP, word_address(100));
    while (thread->n_words < 100)
        ADD_WORDS(thread, JUNK);
    ADD_WORDS(thread, word_address(102), in(BARE), JUNK, in(MAIN));
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "bare bare main start");

    /* The frame pointer may be a caller's, if it skips what could be a return address. */
    thread->words[50] = in(FRAMED);
    assert_string_equal(unwound(thread), "bare bare main start ?");

    thread->n_words = 50;
    assert_string_equal(unwound(thread), "bare ...");
    assert_false(thread->stack.exceeds_copy);

    /* A stale return address is often followed by a zero, which looks like the end of a stack. */
    stop_at(thread, in(BARE));
    ADD_WORDS(thread, JUNK, in(LEAF), 0);
    assert_string_equal(unwound(thread), "bare leaf ?");
}

static void aarch64_code_without_cfi_is_passed_by_its_link_or_frame_pointer(void **state)
{
    Thread *thread = *state;

    stop_at(thread, in(BARE));
    register_set(&thread->registers, X30, in(MAIN));
    ADD_WORDS(thread, JUNK, JUNK);
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "bare main start ?");

    /* The frame record is at the bottom of a frame, with the locals above it. */
    stop_at(thread, in(BARE));
    register_set(&thread->registers, X29, word_address(0));
    ADD_WORDS(thread, word_address(6), in(MAIN), JUNK, JUNK, JUNK, JUNK);
    add_main_frame(thread);
    assert_string_equal(unwound(thread), "bare main start");
}

static void a_rule_or_frame_pointer_that_makes_no_progress_ends_the_stack(void **state)
{
    Thread *thread = *state;
    bool is_x86_64 = thread->architecture == &architecture_x86_64;

    stop_at(thread, in(is_x86_64 ? LEAF : STUCK));
    ADD_WORDS(thread, in(STUCK), in(STUCK));
    assert_string_equal(unwound(thread), is_x86_64 ? "leaf stuck ..." : "stuck stuck ...");

    stop_at(thread, in(BARE));
    register_set(&thread->registers, thread->architecture->fp, word_address(0));
    ADD_WORDS(thread, word_address(0), in(BARE));
    assert_string_equal(unwound(thread), "bare bare ...");
}

static void a_signal_frame_that_returns_to_itself_ends_at_the_limit(void **state)
{
    Thread *thread = *state;

    stop_at(thread, in(RESTORER));
    ADD_WORDS(thread, word_address(0), in(RESTORER));
    unwound(thread);
    assert_int_equal(thread->stack.n, LIMIT_FRAMES);
    assert_false(thread->stack.complete);
}

static void the_cache_answers_only_with_the_stack_that_the_tables_give(void **state)
{
    Thread *thread = *state;
    size_t n_functions = thread->architecture == &architecture_x86_64 ? RESTORER + 1 : STUCK + 1;
    _cleanup_free_ UserStack *cached = NEW(UserStack);
    uint64_t seed = 1, n_answers = 0;

    for (int step = 0; step < 3000; step++) {
        stop_at(thread, in(random_below(&seed, n_functions)));
        register_set(&thread->registers, thread->architecture->fp,
                     word_address(random_below(&seed, 8)));
        while (thread->n_words < 24)
            ADD_WORDS(thread, random_below(&seed, 3) ? in(random_below(&seed, n_functions))
                                                     : word_address(random_below(&seed, 24)));

        StackCopy copy = copy_of(thread);
        SampledThread sample = sampled(thread, &copy);
        bool has_result = unwind_stack_from_cache(&sample, cached);
        _cleanup_free_ char *answer = must_strdup(describe(cached));
        const char *expected = unwound(thread);

        assert_false(step == 0 && has_result);
        if (has_result)
            assert_string_equal(answer, expected);
        n_answers += has_result;
    }
    assert_in_range(n_answers, 500, 2999);
}

static void a_chain_is_whole_if_it_reaches_main_or_an_outermost_frame(void **state)
{
    const uint64_t chain[] = { in(LEAF), in(FRAMED), in(MAIN), in(START), JUNK, in(LEAF) };
    const char *const expected[] = { "leaf ...",
                                     "leaf framed ...",
                                     "leaf framed main",
                                     "leaf framed main start",
                                     "leaf framed main start",
                                     "leaf framed main start" };
    Thread *thread = *state;

    for (size_t n = 1; n <= ELEMENTSOF(chain); n++) {
        unwind_chain(thread->architecture, thread->space, chain, n, true, &thread->stack);
        assert_string_equal(describe(&thread->stack), expected[n - 1]);
    }
}

#define ON(machine, test)                                                                          \
    {                                                                                              \
#test " (" #machine ")", test, set_up_##machine, tear_down, NULL                           \
    }
#define ON_BOTH(test) ON(x86_64, test), ON(aarch64, test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON(x86_64, x86_64_rules_follow_a_prologue_and_an_epilogue),
        ON(x86_64, a_caller_is_placed_at_its_call_even_if_that_ends_the_function),
        ON_BOTH(a_saved_register_is_restored_for_the_callers_rule),
        ON(x86_64, expressions_find_a_realigned_frame),
        ON(x86_64, expressions_follow_a_plt_stub_through_its_push),
        ON(x86_64, a_signal_frame_leads_to_the_very_instruction_that_it_interrupted),
        ON(x86_64, x86_64_tells_the_end_of_a_trampoline_from_the_next_function),
        ON(x86_64, x86_64_finds_no_trampoline_inside_another_instruction),
        ON(x86_64, x86_64_names_a_trampoline_by_its_first_byte),
        ON(aarch64, aarch64_passes_the_signal_trampoline_that_has_no_cfi),
        ON(aarch64, aarch64_follows_the_link_register_and_strips_signatures),
        ON(aarch64, aarch64_strips_signatures_for_each_size_of_address),
        ON_BOTH(a_copy_of_any_length_gives_the_frames_that_it_holds),
        ON(x86_64, a_stack_is_cut_at_an_unmapped_caller_and_at_the_limit),
        ON(x86_64, x86_64_code_without_cfi_is_passed_by_its_stack_or_frame_pointer),
        ON(aarch64, aarch64_code_without_cfi_is_passed_by_its_link_or_frame_pointer),
        ON_BOTH(a_rule_or_frame_pointer_that_makes_no_progress_ends_the_stack),
        ON(x86_64, a_signal_frame_that_returns_to_itself_ends_at_the_limit),
        ON_BOTH(the_cache_answers_only_with_the_stack_that_the_tables_give),
        ON_BOTH(a_chain_is_whole_if_it_reaches_main_or_an_outermost_frame),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
