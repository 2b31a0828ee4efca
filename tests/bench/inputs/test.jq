# SPDX-License-Identifier: LGPL-2.1-or-later
# Timing input for jq: another filter than train.jq, over other orders.
([paths(type == "number")] | length),
(map({key: (.id | tostring), value: (.items | max_by(.price))}) | from_entries | keys | length),
(.[] | [.id, .customer.name, (.note | split(" ") | unique | join("-"))] | @csv),
([foreach .[] as $order (0; . + ($order.items | length); if . % 7 == 0 then $order else empty end)]
 | walk(if type == "string" then ltrimstr("a") else . end))
