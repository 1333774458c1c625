/* The part of cuDNN that a process loads at its first convolution. Like the real one, it needs the graph part. */
#include "board.h"

void null_graph_release(void);

void null_load_kernels(void) {
    null_graph_release();
    null_spend("NULL_CUDNN_LOAD_MS", 0);
}
