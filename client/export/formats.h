/* Each writes a selection in one format, and leaves OUTPUT for the caller to commit. */
#pragma once

#include "client/selection.h"

int export_folded(Selection *selection, Output *output, Error *error);
int export_profd(Selection *selection, Output *output, Error *error);
