/* bcryptprimitives.dll. Rust's standard library imports this function, and Wine 8 lacks it. */
unsigned char SystemFunction036(void *bytes, unsigned long count);

int ProcessPrng(void *bytes, unsigned long long count) { return SystemFunction036(bytes, count); }
