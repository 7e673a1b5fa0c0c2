/* A small genetic algorithm that knows nothing of stopgen, and never flushes its output.
 *
 * It solves ten deceptive traps of three bits each. A run may solve them all, or lose the good
 * bits of one and be stuck for good.
 *
 *     gcc -O2 -o ga ga.c && ./ga --seed 1 --tournament 2 --generations 50
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRAPS = 10, BITS = 3 * TRAPS, SIZE = 100 };

static uint64_t state;

/* A random number below n, which is the same on every platform. */
static uint32_t below(uint32_t n) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 32) * n >> 32;
}

/* Three ones in a trap cost nothing, but every step towards them costs more. */
static int error_of(uint32_t genome) {
    int error = 0;
    for (int trap = 0; trap < TRAPS; trap++, genome >>= 3) {
        int ones = (genome & 1) + (genome >> 1 & 1) + (genome >> 2 & 1);
        error += ones == 3 ? 0 : ones + 1;
    }
    return error;
}

static int winner(const int *errors, long tournament) {
    int best = below(SIZE);
    while (--tournament > 0) {
        int rival = below(SIZE);
        if (errors[rival] < errors[best]) best = rival;
    }
    return best;
}

static long option(char **words, const char *name, long otherwise) {
    for (; words[0] && words[1]; words++)
        if (strcmp(words[0], name) == 0) return atol(words[1]);
    return otherwise;
}

int main(int count, char **words) {
    (void)count;
    long tournament = option(words, "--tournament", 2);
    long generations = option(words, "--generations", 1000000);
    uint32_t parents[SIZE], children[SIZE];
    int errors[SIZE];

    state = option(words, "--seed", 0) * 0x9E3779B97F4A7C15u;
    for (int i = 0; i < SIZE; i++) parents[i] = below(1u << BITS);
    for (long generation = 0; generation <= generations; generation++) {
        int best = 0;
        for (int i = 0; i < SIZE; i++) {
            errors[i] = error_of(parents[i]);
            if (errors[i] < errors[best]) best = i;
        }
        printf("gen %ld: err %d after %ld evaluations\n", generation, errors[best],
               (generation + 1) * SIZE);
        if (errors[best] == 0) break;

        children[0] = parents[best];
        for (int i = 1; i < SIZE; i++) {
            uint32_t tail = (1u << below(BITS)) - 1;
            uint32_t mother = parents[winner(errors, tournament)];
            uint32_t father = parents[winner(errors, tournament)];
            children[i] = (mother & ~tail) | (father & tail);
            if (below(4) == 0) children[i] ^= 1u << below(BITS);
        }
        memcpy(parents, children, sizeof parents);
    }
    return 0;
}
