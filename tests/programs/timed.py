# SPDX-License-Identifier: LGPL-2.1-or-later
"""timed.py MODE: Python code of each kind. It prints the CPU time that each part has used."""
import os
import sys
import threading
import time

SECONDS = 0.15


def spin(name, seconds=SECONDS):
    start = time.thread_time()
    while time.thread_time() < start + seconds:
        sum_of_squares(5000)
    print(name, time.thread_time() - start, flush=True)


def sum_of_squares(n):
    total = 0
    for number in range(n):
        total += number * number  # the hot line
    return total


def plain():
    spin("plain", 2 * SECONDS)


class Größe:
    def 方法(self):
        spin("方法")


def generator():
    yield spin("generator")


def sort_key(value):
    return spin("sort_key")


def in_thread():
    spin("in_thread")


def in_child():
    spin("in_child")


def shares():
    plain()
    Größe().方法()
    for _ in generator():
        pass
    sorted([0], key=sort_key)
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    if os.fork() == 0:
        in_child()
        os._exit(0)
    os.wait()


def descend(depth):
    return descend(depth - 1) if depth else spin("descend")


def deep():
    descend(int(sys.argv[2]))


def generated():
    """Each function is freed before the next is made, which so gets its addresses."""
    for number in range(3):
        scope = {"spin": spin}
        exec(f"def made_{number}():\n    spin('made_{number}')", scope)
        scope.pop(f"made_{number}")()


def recompiled():
    """The second code differs from the first only in its lines."""
    for blank_lines in 10, 20:
        source = "def moved():\n    x = 0" + "\n" * blank_lines + "    for i in range(9999): x += i"
        end = time.thread_time() + SECONDS
        while time.thread_time() < end:
            scope = {}
            exec(source, scope)
            scope.pop("moved")()


def by_turns():
    """Consecutive samples have the same inner frames at the same addresses, and other callers."""
    def briefly():
        sum_of_squares(2000)

    def rare():
        briefly()

    def frequent():
        briefly()

    import random
    seconds = {rare: 0, frequent: 0}
    start = time.thread_time()
    for caller in random.Random(1).choices([rare, frequent], [1, 4], k=30000):
        caller()
        end = time.thread_time()
        seconds[caller] += end - start
        start = end
    for caller, value in seconds.items():
        print(caller.__name__, value)


def long_names():
    step = plain
    for depth in range(100):
        scope = {"inner": step}
        exec(f"def f{depth}_{'x' * 500}(): inner()", scope)
        step = scope.popitem()[1]
    step()


def rare_instructions(value):
    for _ in range(20000):
        try:
            del missing  # noqa: F821
        except NameError:
            value = ~value ^ 1 | len({*()})
            value <<= 0
    return value


def cold():
    """Compilers move the code for rare instructions out of the interpreter's loop."""
    sorted(range(20), key=rare_instructions)


def crowd():
    """The interpreter lists its threads from the newest on."""
    done = threading.Event()
    for _ in range(40):
        threading.Thread(target=done.wait).start()
    plain()
    done.set()


def short_nap():
    time.sleep(0.00001)


def long_nap():
    time.sleep(0.02)


def naps():
    for _ in range(20):
        short_nap()
        long_nap()


def far_lines():
    """Sleeps on a few lines of a long function, whose jumps take each form of the line table."""
    import random
    generator, source, asleep = random.Random(1), ["def long_function(x):"], []
    for _ in range(20):
        source += [""] * generator.choice([0, 1, 200, 5000])
        source += generator.choice([["    x += 1"] * 30, ["    x = (x +", "", "        max(x, 1))"],
                                    ["    for _ in range(2):", "        x = " + "x + " * 90 + "1"]])
        source.append("    time.sleep(0.002)")
        asleep.append(len(source))
    exec("\n".join(source), globals())
    globals()["long_function"](0)
    print(*asleep)


def read_input():
    print("ready", flush=True)
    sys.stdin.readline()


def brief():
    spin("brief", 0.01)


globals()[sys.argv[1]]()
