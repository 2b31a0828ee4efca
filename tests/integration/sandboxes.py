# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the tests that run programs in bubblewrap share."""

SYSTEM = ["--ro-bind", "/usr", "/usr", "--ro-bind-try", "/lib64", "/lib64", "--ro-bind", "/lib",
          "/lib", "--ro-bind", "/bin", "/bin", "--dev", "/dev"]
