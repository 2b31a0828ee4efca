# SPDX-License-Identifier: LGPL-2.1-or-later
# Training input for jq: a filter over a list of orders.
(group_by(.customer.city)
 | map({city: .[0].customer.city, orders: length, sum: (map(.items[] | .price * .count) | add)})),
(reduce (.[] | .items[]) as $item ({}; .[$item.name] += $item.count) | to_entries | sort_by(-.value)),
(.[] | select(.paid and (.items | length) > 2) | "\(.id): \(.customer.name | ascii_upcase)"),
(.[:1500] | map(del(.note) | .items |= map(.count += 1)))
