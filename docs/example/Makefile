# `make train` writes primes.pgo, and `make PROFILE=primes.pgo` uses it.
# debian/rules and primes.spec need none of that: they put the flags into CFLAGS.
CFLAGS ?= -O2 -g

primes: primes.c $(PROFILE)
ifdef PROFILE
	flags=$$(profctl pgo flags $(PROFILE) --cc '$(CC)') && \
	$(CC) $(CPPFLAGS) $(CFLAGS) $$flags $(LDFLAGS) -o $@ $<
	profctl pgo check $(PROFILE) $@
else
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<
endif

train: clean
	$(MAKE) PROFILE= CFLAGS="$(CFLAGS) $$(profctl pgo flags --training --cc '$(CC)')"
	profctl pgo train -o primes.pgo --min-samples 1000 -- ./primes 5000000
	rm primes

install: primes
	install -D primes $(DESTDIR)/usr/bin/primes

clean:
	rm -f primes

.PHONY: train install clean
