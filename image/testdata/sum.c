#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    long sum = 0, n;
    while (scanf("%ld", &n) == 1) sum += n;
    printf("%s %ld %s %d\n", argv[argc - 1], sum, getenv("FROM_IMAGE"), (int)getuid());
    return 3;
}
