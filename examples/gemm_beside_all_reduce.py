"""A modelled GEMM and an AllReduce on the RTL, which share each chip's memory.

Usage: python examples/gemm_beside_all_reduce.py
"""

import numpy as np

import msgengine
from msgengine.tb.native.gemm import Gemm, GemmRun

arrays = [np.ones(1 << 20, np.float32)] * 2

with msgengine.Cluster(ranks=2, sim="native") as cluster:
    print(f"The AllReduce alone: {cluster.all_reduce(arrays).cycles} cycles")
    for gemm in (Gemm(m=2048, n=1024, k=512), Gemm(m=4096, n=4096, k=16)):
        alone = GemmRun(cluster, gemm).wait()
        running = GemmRun(cluster, gemm)
        result = cluster.all_reduce(arrays)
        beside = running.wait()
        assert (result.outputs[0] == 2).all()
        print(
            f"At {gemm.intensity:.0f} FLOPs a byte: the GEMM takes {alone} cycles alone and "
            f"{beside} beside the AllReduce, which takes {result.cycles}"
        )
