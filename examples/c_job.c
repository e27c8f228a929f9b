/* Writes a two-rank job into the current folder, with nothing but the exported header.
 *
 *     mkdir job && cd job
 *     msgengine wqe export --format c > msgengine.h
 *     cc -I. ../examples/c_job.c -o c_job && ./c_job
 *     msgengine verify . && msgengine exec .
 *
 * It is an AllReduce: each rank sends its array to the other, and adds what arrives to its own.
 */
#include <stdio.h>
#include <stdlib.h>

#include "msgengine.h"

enum { RANKS = 2, COUNT = 1000, BYTES = 4 * COUNT, WQES = 3 };

/* The job chooses its own addresses, keys and QP numbers. One region holds all three buffers. */
enum { INPUT = 0x10000, INBOX = 0x11000, OUTPUT = 0x12000, REGION_BYTES = 0x3000, KEY = 0x77 };
static const unsigned QP[RANKS] = {5, 9};

static int32_t input(int rank, int i) { return rank ? -7 * i : i * i; }

static void message(msgengine_wqe *wqe, uint64_t opcode, int rank, uint64_t addr) {
    msgengine_wqe_init(wqe, opcode);
    msgengine_wqe_set_qp(wqe, QP[rank]);
    msgengine_wqe_set_local_addr(wqe, addr);
    msgengine_wqe_set_length(wqe, BYTES);
    msgengine_wqe_set_lkey(wqe, KEY);
}

static void encode(msgengine_wqe wqes[WQES], int rank) {
    message(&wqes[0], MSGENGINE_OPCODE_RECV, rank, INBOX);
    message(&wqes[1], MSGENGINE_OPCODE_SEND, rank, INPUT);

    msgengine_wqe *add = &wqes[2];
    msgengine_wqe_init(add, MSGENGINE_OPCODE_REDUCE);
    msgengine_wqe_set_wqe_sync(add, 2); /* the RECV, two places back */
    msgengine_wqe_set_dtype(add, MSGENGINE_DATA_TYPE_INT32);
    msgengine_wqe_set_op(add, MSGENGINE_OPERATOR_SUM);
    msgengine_wqe_set_sources(add, 2);
    msgengine_wqe_set_count(add, COUNT);
    msgengine_wqe_set_src_a(add, INPUT);
    msgengine_wqe_set_src_b(add, INBOX);
    msgengine_wqe_set_dst(add, OUTPUT);
}

static void fail(const char *name) {
    perror(name);
    exit(EXIT_FAILURE);
}

static void save(const char *stem, int rank, const void *data, size_t size) {
    char name[32];
    snprintf(name, sizeof name, "%s%d.bin", stem, rank);
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file)) fail(name);
}

/* Device memory is little-endian, whatever the host is. */
static void store(uint8_t *array, int i, int32_t value) {
    for (int byte = 0; byte < 4; byte++) array[4 * i + byte] = (uint32_t)value >> 8 * byte & 0xff;
}

static void save_rank(int rank) {
    msgengine_wqe wqes[WQES];
    uint8_t own[BYTES], sum[BYTES];
    encode(wqes, rank);
    for (int i = 0; i < COUNT; i++) {
        store(own, i, input(rank, i));
        store(sum, i, input(0, i) + input(1, i));
    }
    save("wqes", rank, wqes, sizeof wqes);
    save("input", rank, own, sizeof own);
    save("sum", rank, sum, sizeof sum);
}

static void save_manifest(void) {
    FILE *file = fopen("job.json", "w");
    if (!file) fail("job.json");
    fprintf(file,
            "{\n  \"version\": 1,\n"
            "  \"collective\": {\"name\": \"all_reduce\", \"dtype\": \"int32\"},\n"
            "  \"qps\": [{\"ranks\": [0, 1], \"numbers\": [%u, %u]}],\n"
            "  \"ranks\": [\n",
            QP[0], QP[1]);
    for (int rank = 0; rank < RANKS; rank++)
        fprintf(file,
                "    {\"subgraphs\": [\"wqes%d.bin\"],\n"
                "     \"regions\": [{\"key\": %d, \"addr\": %d, \"size\": %d}],\n"
                "     \"input\": {\"addr\": %d, \"size\": %d},\n"
                "     \"output\": {\"addr\": %d, \"size\": %d},\n"
                "     \"memory\": [{\"addr\": %d, \"file\": \"input%d.bin\"}],\n"
                "     \"expected\": [{\"addr\": %d, \"file\": \"sum%d.bin\", \"dtype\": \"int32\"}]"
                "}%s\n",
                rank, KEY, INPUT, REGION_BYTES, INPUT, BYTES, OUTPUT, BYTES, INPUT, rank, OUTPUT,
                rank, rank + 1 < RANKS ? "," : "");
    if (fputs("  ]\n}\n", file) == EOF || fclose(file)) fail("job.json");
}

int main(void) {
    for (int rank = 0; rank < RANKS; rank++) save_rank(rank);
    save_manifest();
    return EXIT_SUCCESS;
}
