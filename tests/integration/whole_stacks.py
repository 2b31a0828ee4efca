# SPDX-License-Identifier: LGPL-2.1-or-later
"""A check of live stacks that only a wrong stack, or too few samples by bounds.py, can fail."""
import bounds


def assert_whole(user, *frames, seconds, recording=()):
    """The last frame's own code ran for so many seconds of CPU time, and only below the others.
    profd shortens stacks while its recorder is behind, and counts them."""
    stacks, info = user.stacks(*recording), user.json("show", *recording)
    inside = stacks.where(lambda stack: stack[-1] == frames[-1])
    assert inside.whole().under(*frames) == inside.whole()
    assert inside.total() - inside.whole().total() <= info["shortenedStacks"], (inside, info)
    assert stacks.whole().under(*frames).total() >= bounds.fewest_samples(
        seconds, lost=info["lost"] + info["shortenedStacks"])
