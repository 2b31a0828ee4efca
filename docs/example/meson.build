# To train, before primes.pgo exists or after removing it:
#     meson setup training && meson compile -C training
#     profctl pgo train -o primes.pgo -- training/primes 5000000
# After an edit to the sources, `meson setup --reconfigure` fits the profile to them again.
project('primes', 'c', meson_version: '>= 0.56', default_options: ['buildtype=debugoptimized'])

profctl = find_program('profctl')
profile = meson.project_source_root() / 'primes.pgo'
source_dir = ['--source-dir', meson.project_source_root()]
has_profile = import('fs').exists(profile)

arguments = has_profile ? [profile, source_dir, '-o', meson.project_build_root() / 'profd'] : '--training'
flags = run_command(profctl, 'pgo', 'flags', arguments,
                    '--cc', ' '.join(meson.get_compiler('c').cmd_array()), check: true)
if flags.stderr() != ''
  message(flags.stderr().strip())
endif
add_project_arguments(flags.stdout().split(), language: 'c')

primes = executable('primes', 'primes.c', install: true)

if has_profile
  test('profile', profctl, args: ['pgo', 'check', profile, primes, source_dir])
endif
