# SPDX-License-Identifier: LGPL-2.1-or-later
# Perl code of each kind. It prints the CPU time that each part has used.
use strict;
use threads;
use utf8;
use List::Util qw(first);
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);

binmode STDOUT, ':utf8';
$| = 1;

package Work::Sums {
    sub sum_of_squares {
        my $total = 0;
        for my $number (1 .. 5000) {
            $total += $number * $number; # the hot line
        }
        return $total;
    }
}

sub spin {
    my ($name, $seconds) = @_;
    my $start = clock_gettime(CLOCK_THREAD_CPUTIME_ID);
    Work::Sums::sum_of_squares() while clock_gettime(CLOCK_THREAD_CPUTIME_ID) < $start + $seconds;
    print "$name ", clock_gettime(CLOCK_THREAD_CPUTIME_ID) - $start, "\n";
}

sub plain { spin('plain', 0.3) }
sub größe { spin('größe', 0.15) }
sub compare { spin('compare', 0.15) }
sub from_xs { spin('from_xs', 0.15) }
sub in_eval { spin('in_eval', 0.15) }
sub in_thread { spin('in_thread', 0.15) }
my sub lexical { spin('lexical', 0.15) }

plain();
größe();
my @sorted = sort { compare() } 1, 2;
first { from_xs() } 1;
eval 'in_eval(); 1' or die;
lexical();
threads->create(\&in_thread)->join;
