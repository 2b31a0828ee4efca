# SPDX-License-Identifier: LGPL-2.1-or-later
"""Timing input for CPython. It uses other parts of the library than train.py."""
import _pydecimal
import calendar
import copy
import dataclasses
import html.parser
import ipaddress
import itertools
import logging
import pickle
import shlex
import string
import tomllib
import urllib.parse


@dataclasses.dataclass(order=True)
class Body:
    position: float
    speed: float


class TagCounter(html.parser.HTMLParser):
    depth = 0

    def handle_starttag(self, tag, attrs):
        self.depth += len(dict(attrs))


def parse(n):
    TagCounter().feed(calendar.HTMLCalendar().formatyear(2000 + n) * 6)
    table = tomllib.loads("".join(
        f'[host{i}]\nurl = "http://h{i}/a?b={i}&c=%20"\nports = [1, {i}]\n' for i in range(500)))
    for host in table.values():
        urllib.parse.parse_qs(urllib.parse.urlsplit(host["url"]).query)
        shlex.split(string.Template("get '$url' --ports \"$ports\"").substitute(host))
    return pickle.loads(pickle.dumps(copy.deepcopy(table)))


def compute(n):
    bodies = [Body(i * 0.5, (i * n % 7) - 3.0) for i in range(40)]
    for _ in range(25):
        for one, other in itertools.combinations(bodies, 2):
            one.speed += 0.01 / (1 + abs(one.position - other.position))
        bodies = sorted(Body(body.position + body.speed, body.speed) for body in bodies)
    roots = sum(_pydecimal.Decimal(i).sqrt() * 3 / 7 for i in range(1, 500))
    for address in ipaddress.ip_network(f"10.{n}.0.0/22").hosts():
        logging.Formatter("%(levelname)s %(message)s").format(
            logging.makeLogRecord({"msg": "%s is %.3s", "args": (address, roots)}))


for number in range(14):
    parse(number)
    compute(number)
