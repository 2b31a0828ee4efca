# `make train` writes primes.afdo, and `make` uses it if it is there.
CFLAGS ?= -O2 -g
PROFILE = $(wildcard primes.afdo)
# GCC 16 and later need only the first option.
USE_PROFILE = $(PROFILE:%=-fauto-profile=% -fno-unroll-loops -fno-peel-loops)

primes: primes.c $(PROFILE)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(USE_PROFILE) $(LDFLAGS) -o $@ $<

primes-plain: primes.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -g $(LDFLAGS) -o $@ $<

train: primes-plain
	profctl record -b -o train.profd -- ./primes-plain 5000000
	CC='$(CC)' profctl export train.profd --format gcc --binary primes-plain -o primes.afdo

install: primes
	install -D primes $(DESTDIR)/usr/bin/primes

clean:
	rm -f primes primes-plain train.profd

.PHONY: train install clean
