/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>

#include "client/cli/commands/commands.h"
#include "client/fleet/schema.h"

static int run(const Options *options, Error *error)
{
    const char *database = options->database ?: DEFAULT_DATABASE;
    _cleanup_(texts_free) Texts statements = {};

    if (!clickhouse_is_identifier(database) ||
        (options->cluster && !clickhouse_is_identifier(options->cluster)))
        return error_set(error, -EINVAL,
                         "a database or a cluster is named with letters, digits and _");

    schema_list_statements(database, options->cluster, false, &statements);
    VECTOR_FOREACH(statement, &statements)
        printf("%s;\n\n", *statement);
    return 0;
}

const Command command_schema = {
    .name = "schema",
    .summary = "print the SQL that creates a fleet's tables",
    .usage = "schema [OPTIONS]",
    .description =
        "Prints the SQL statements that create a fleet's database and tables in ClickHouse.\n"
        "A single server does not need this, because the first push creates its tables. For a\n"
        "cluster, run the output on each of its servers before the first push.",
    .examples = "  profctl schema --cluster farm | clickhouse-client -n",
    .groups = OPTIONS_SCHEMA,
    .run = run,
};
