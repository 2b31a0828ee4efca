/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a DWARF package (.dwp), which holds a program's .dwo files.
 *
 * libdw reads packages only from version 0.191 on, and only beside the program. So a unit is
 * extracted into a .dwo file in memory when it is first needed, and libdw is pointed to that. */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/macro.h"

typedef struct DwarfPackage DwarfPackage;

/* Whether a part of the debug info is split off, into .dwo files or a package. */
bool dwarf_has_skeletons(Dwarf *dwarf);

/* ELF must outlive the package. If it is no package, the result has no units. */
DwarfPackage *dwarf_package_open(Elf *elf);
void dwarf_package_free(DwarfPackage *package);
DEFINE_CLEANUP(DwarfPackage *, dwarf_package_free)

/* Writes the unit with this ID to FD as a .dwo file. Returns false if there is none. */
bool dwarf_package_extract(const DwarfPackage *package, uint64_t id, int fd);

/* Returns false if the package has no unit of PROGRAM. Otherwise its units can now be attached, and
 * it must outlive all reads of PROGRAM. */
bool dwarf_package_bind(DwarfPackage *package, Dwarf *program);

/* Links SKELETON to its split unit, if the package has that. Call this before libdw is asked for
 * the split unit, since libdw searches only once. */
void dwarf_package_attach(DwarfPackage *package, Dwarf_Die *skeleton);
