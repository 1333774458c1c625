/* The part of cuDNN that the others import. Another release of it lacks this function, as in error 127. */
void null_graph_release(void) {}
