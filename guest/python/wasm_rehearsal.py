"""A program like many, which is run before the snapshot so that the paths that programs take are warm."""


def lengths(words: list[str]) -> dict[str, int]:
    return {word: len(word) for word in words if word}


for name, size in sorted(lengths("a ladder has rungs".split()).items()):
    print(f"{name}: {size * 2}")
print(sum(range(10)), [1.5], end="\n")
