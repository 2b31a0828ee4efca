/* Counts the primes below its argument. It stands for your program. */
#include <stdio.h>
#include <stdlib.h>

static int is_prime(unsigned n)
{
    for (unsigned divisor = 2; divisor * divisor <= n; divisor++)
        if (n % divisor == 0)
            return 0;
    return 1;
}

int main(int argc, char **argv)
{
    unsigned limit = argc > 1 ? strtoul(argv[1], NULL, 10) : 100, count = 0;

    for (unsigned n = 2; n < limit; n++)
        count += is_prime(n);
    printf("%u\n", count);
    return 0;
}
