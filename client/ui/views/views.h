/* The ways in which `report` shows a profile. Each reads it, and prints text or JSON. */
#pragma once

#include "client/analysis/profile.h"

typedef int View(const Options *options, Profile *profile, Error *error);

View view_flat, view_tree, view_callers, view_timeline;

/* For --by. */
bool view_flat_has_key(const char *name);
