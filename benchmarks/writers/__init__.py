"""Writers of the formats that ctxnav only reads, for the benchmarks and the tests."""
