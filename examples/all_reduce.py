"""An AllReduce from Python.

Usage: python examples/all_reduce.py [verilator|icarus|reference]
"""

import sys

import numpy as np

import msgengine

sim = sys.argv[1] if len(sys.argv) > 1 else "verilator"
arrays = [np.arange(1001, dtype=np.float32) * (rank + 1) for rank in range(4)]

with msgengine.Cluster(ranks=4, sim=sim) as cluster:
    result = cluster.all_reduce(arrays)

for output in result.outputs:
    np.testing.assert_array_equal(output, sum(arrays))

print(f"Every rank has {result.outputs[0][:4]} ...")
if result.cycles is not None:
    print(f"It took {result.cycles} cycles on {result.sim}.")
