# SPDX-License-Identifier: LGPL-2.1-or-later
# The add-on for `dh --with profd`. See dh_profd(1).
use strict;
use warnings;
use Debian::Debhelper::Profd ();

# The check reads the symbols that dh_strip removes.
insert_after('dh_fixperms', 'dh_profd');

# A source package can be cleaned without its profile or its compiler.
Debian::Debhelper::Profd::add_flags() unless grep { $_ eq 'clean' } @ARGV;

1;
