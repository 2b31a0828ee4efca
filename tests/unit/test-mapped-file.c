/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Loading a binary that is copied over meanwhile. The copy is made before each read in turn. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/base/io.h"
#include "common/unwind/mapped-file.h"
#include "tests/unit/made-up-elf.h"
#include "tests/unit/unit.h"

static struct {
    int fd;
    const Buffer *contents;
    bool keeps_times;
    unsigned reads_left; /* the copy is made when this falls to zero */
} copy;

static void make_copy(void)
{
    /* A new file's mtime is never zero, however coarse the clock. */
    struct timespec times[2] = {};
    struct stat status;

    assert_int_equal(fstat(copy.fd, &status), 0);
    if (copy.keeps_times)
        times[1] = status.st_mtim;
    assert_int_equal(ftruncate(copy.fd, 0), 0);
    assert_int_equal(pwrite(copy.fd, copy.contents->items, copy.contents->n, 0), copy.contents->n);
    assert_int_equal(futimens(copy.fd, times), 0);
}

/* This takes the place of the C library's pread() for libelf too, which --wrap would not. */
__attribute__((visibility("default"))) ssize_t read_after_copy(int fd, void *buffer, size_t size,
                                                               off_t offset) __asm__("pread");
ssize_t read_after_copy(int fd, void *buffer, size_t size, off_t offset)
{
    if (copy.reads_left > 0 && --copy.reads_left == 0)
        make_copy();
    return syscall(SYS_pread64, fd, buffer, size, offset);
}

/* A program of one function. Its build-id is the first four letters of that function's name. */
static void make_program(Buffer *image, const char *name, bool has_build_id)
{
    made_up_elf(image, EM_X86_64, &(MadeUpFunction){ name, WITH_CFI(DW_CFA_nop) }, 1);
    if (has_build_id)
        made_up_build_id(image, name);
}

static MappedFile *open_image(const Buffer *image, const FileIdentity *identity)
{
    int fd = memfd_create("program", MFD_CLOEXEC);

    assert_int_equal(write_all(fd, image->items, image->n), 0);
    return mapped_file_new(FILE_ON_DISK, "/program", identity, fd);
}

static void copy_before_each_read(const Buffer *contents, bool keeps_times)
{
    const FileIdentity identity = { .build_id_size = 4, .build_id = "earl" };
    _cleanup_vector_ Buffer image = {};
    unsigned n_copies = 0;

    make_program(&image, "early", true);
    for (bool was_copied = true; was_copied; n_copies += was_copied) {
        MappedFile *file = open_image(&image, &identity);
        Symbol symbol;

        copy = (typeof(copy)){ file->fd, contents, keeps_times, n_copies + 1 };
        mapped_file_load(file);
        was_copied = TAKE_VALUE(copy.reads_left, 0) == 0;

        assert_false(file->is_data);
        assert_true(file->binary || was_copied);
        if (file->binary) {
            assert_true(binary_find_symbol(file->binary, function_offset(0), &symbol));
            assert_string_equal(symbol.name, "early");
        }
        mapped_file_unref(file);
    }

    /* At least the headers, the build-id, the symbols and their names. */
    assert_true(n_copies >= 4);
}

static void another_program_lends_no_names(void **state)
{
    _cleanup_vector_ Buffer image = {};

    make_program(&image, "later", true);
    copy_before_each_read(&image, false);
}

static void another_program_of_the_same_size_and_times_lends_no_names(void **state)
{
    _cleanup_vector_ Buffer image = {};

    make_program(&image, "later", true);
    copy_before_each_read(&image, true);
}

static void a_program_that_is_emptied_is_whole_or_missed(void **state)
{
    copy_before_each_read(&(Buffer){}, false);
}

static bool is_taken_for_data(const Buffer *image)
{
    MappedFile *file = open_image(image, &(FileIdentity){});

    mapped_file_load(file);
    bool is_data = file->is_data;
    mapped_file_unref(file);
    return is_data;
}

static void no_part_of_a_program_is_taken_for_data(void **state)
{
    _cleanup_vector_ Buffer image = {};

    make_program(&image, "early", false);
    image.items[0] = 'x';
    assert_true(is_taken_for_data(&image));

    image.items[0] = ELFMAG0;
    for (image.n = 0; image.n < 2 * sizeof(Elf64_Ehdr); image.n++)
        assert_false(is_taken_for_data(&image));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_program_lends_no_names),
        cmocka_unit_test(another_program_of_the_same_size_and_times_lends_no_names),
        cmocka_unit_test(a_program_that_is_emptied_is_whole_or_missed),
        cmocka_unit_test(no_part_of_a_program_is_taken_for_data),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
