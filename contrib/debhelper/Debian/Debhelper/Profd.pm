# SPDX-License-Identifier: LGPL-2.1-or-later
# What the dh sequence and dh_profd have in common.
package Debian::Debhelper::Profd;

use strict;
use warnings;
use Debian::Debhelper::Dh_Lib;
use Exporter qw(import);

our @EXPORT = qw(PROFILE add_flags uses_profile);

use constant PROFILE => 'debian/profd.pgo';

# dh_clean removes this directory.
use constant CONVERTED => 'debian/.debhelper/profd';

sub uses_profile {
	return !$ENV{DH_PROFD_TRAINING} && !get_buildoption('noopt') && !get_buildoption('nopgo');
}

# Returns the compiler that debhelper's build systems will use.
sub compiler {
	my ($variable, $native, $cross) = @_;

	return $ENV{$variable} if $ENV{$variable};
	return $native unless is_cross_compiling();
	return dpkg_architecture_value('DEB_HOST_GNU_TYPE') . "-$cross";
}

sub ask_for_flags {
	my @arguments = @_;

	open(my $output, '-|', qw(profctl pgo flags), @arguments) or error("cannot run profctl: $!");
	chomp(my $flags = <$output> // '');
	close($output) or error('profctl pgo flags failed');
	return $flags;
}

# dh has set the variable already. A rules file that includes buildflags.mk sets it again, from
# dpkg-buildflags.
sub append {
	my ($variable, $flags) = @_;

	for my $name ($variable, "DEB_${variable}_APPEND") {
		$ENV{$name} = join(' ', grep { length } $ENV{$name}, $flags);
	}
}

# Adds the flags to the environment, once for this dh and all that it starts.
sub add_flags {
	my @arguments = uses_profile() ? (PROFILE, '-o', CONVERTED) : ('--training');

	return if $ENV{DH_PROFD_HAS_FLAGS} || (!uses_profile() && !$ENV{DH_PROFD_TRAINING});
	error(PROFILE . " is missing; make it with 'dh_profd --train -- COMMAND'")
		if uses_profile() && !-e PROFILE;

	$ENV{DH_PROFD_HAS_FLAGS} = 1;
	append('CFLAGS', ask_for_flags(@arguments, '--cc', compiler('CC', 'cc', 'gcc')));
	append('CXXFLAGS', ask_for_flags(@arguments, '--quiet', '--cc', compiler('CXX', 'c++', 'g++')));
}

1;
