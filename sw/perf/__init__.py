"""`msgengine perf`: a collective over a range of sizes, reported as nccl-tests reports it."""
