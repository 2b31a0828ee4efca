# SPDX-License-Identifier: LGPL-2.1-or-later
"""Random C programs, made of loops with conditions that GCC can vectorize."""
import random

ARRAYS = {"int": ["a", "b"], "short": ["s", "t"], "unsigned char": ["c", "d"]}
PROLOGUE = """
int a[512], b[512], e[512];
short s[512], t[512];
unsigned char c[512], d[512];
volatile int sink;

static int helper(int x)
{
    if (x > 110)
        return x * 7 - 2;
    return x >> 1;
}
"""


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def condition(self, source):
        """The arrays hold 0 to 99, so some conditions never hold, and some always do."""
        def test():
            operand = self.random.choice([f"{source}[i]", f"{source}[i]", "i", "round"])
            return f"{operand} {self.random.choice('<>')} {self.random.choice([1, 50, 98, 120])}"
        return self.random.choice([test(), test(), f"{test()} && {test()}",
                                   f"{test()} || {test()}"])

    def body(self, source, target):
        """Returns lines without indentation of their own."""
        condition, other = self.condition(source), self.condition(source)
        update = self.random.choice(["sum++;", f"sum += {source}[i];", "sum = i;", "sum |= 4;"])
        return self.random.choice([
            [f"if ({condition})", f"    {update}"],
            [f"if ({condition}) {update}"],
            [f"if ({condition})", f"    {target}[i] = 0;", "else", f"    {target}[i] = 15;"],
            [f"{target}[i] = {condition} ? {source}[i] + 1 : 3;"],
            [f"int v = {source}[i];", f"if ({condition})", "    v = v * 3 + 1;",
             f"{target}[i] = v;"],
            [f"if ({condition}) {{", f"    if ({other})", f"        {update}", "}"],
            [f"if ({condition})", "    continue;", update],
            [f"if ({condition})", f"    {target}[i] = 7;"],
            [f"{target}[i] = 1;", f"if ({condition})", f"    {target}[i] = {source}[i];"],
            [f"if ({condition})", "    break;", f"if ({other})", f"    {update}"],
            [f"{target}[i] = {condition} ? {source}[i] * 3 : 5;", "e[i + 1] = e[i] / (n | 1);"],
            [f"int v = {condition} ? {source}[i] * 3 : 5;", f"if ({other})",
             f"    {target}[i] = v;"],
            [f"sum += helper({source}[i]);"]])

    def loop(self):
        source, target = self.random.choice(list(ARRAYS.values()))
        body = ["    " + line for line in self.body(source, target)]
        lines = self.random.choice([
            ["for (int i = 0; i < n; i++) {", *body, "}"],
            ["for (int i = 0; i < n; i++) {", *body, "}"],
            ["{ int i = 0;", "while (i++ < n) {", *body, "} }"],
            ["for (int i = 0; i < n; i++) { " + " ".join(body) + " }"]])
        guard = self.random.choice([None, None, "round % 1000 == 0", "round < 0", "round & 1"])
        return [f"if ({guard}) {{", *["    " + line for line in lines], "}"] if guard else lines

    def function(self, name):
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.loop()]
        storage = self.random.choice(["", "static ", "__attribute__((noinline)) ",
                                      "static inline __attribute__((always_inline)) "])
        return "\n".join([f"{storage}int {name}(int n, int round)", "{", "    int sum = 0;",
                          *["    " + line for line in lines], "    return sum;", "}", ""])

    def program(self, n_functions):
        factors = [self.random.choice([0, 1, 1, 8, 200]) for _ in range(n_functions)]
        callers = "".join(f"__attribute__((noinline)) void call{i}(int n, int round)\n{{\n"
                          f"    sink = f{i}(n * {factor}, round);\n}}\n"
                          for i, factor in enumerate(factors))
        calls = "".join(f"        call{i}(length, round);\n" for i in range(n_functions))
        return (PROLOGUE +
                "".join(self.function(f"f{i}") for i in range(n_functions)) + callers +
                "int main(int length, char **words)\n{\n"
                "    for (int i = 0; i < 512; i++)\n        a[i] = s[i] = c[i] = i * 37 % 100;\n"
                f"    for (int round = 0; round < 200000; round++) {{\n{calls}    }}\n}}\n")
