def primes(limit: int) -> list[int]:
    sieve = [True] * limit
    for n in range(2, int(limit**0.5) + 1):
        sieve[n * n :: n] = [False] * len(sieve[n * n :: n])
    return [n for n in range(2, limit) if sieve[n]]


found = primes(1000)
print(len(found), "primes, ending with", found[-3:])
