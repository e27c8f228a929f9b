"""The error of a BF16 AllReduce against an FP64 sum: rounded at every hop, or once.

The inputs are normal random numbers. Errors are relative to the sum's root mean square.
"""

import ml_dtypes
import numpy as np

from msgengine.sw.cluster import Cluster
from msgengine.sw.plot import Chart
from msgengine.tb.progress import track
from msgengine.tb.studies import Figure, Input, Kind, Study

SIM = "native"
RANKS = (2, 4, 8, 16)
COUNT = 1 << 14
SEED = 0
ALGORITHMS = {
    "ring": "ring",
    "halving_doubling": "halving_doubling",
    "tree": "tree",
    "rounded_once": "direct",
}


def run() -> Study:
    sweep = [rms_errors(ranks) for ranks in track(RANKS, "Ranks")]
    series = {name: [errors[name] for errors in sweep] for name in ALGORITHMS}
    figures = {
        f"{name}_rms_error": Figure(series[name][-1], f"by {algorithm}, relative to the sum's RMS")
        for name, algorithm in ALGORITHMS.items()
    }
    workload = {"ranks": RANKS[-1], "count": COUNT, "seed": SEED}
    inputs = {name: Input(value, Kind.ASSUMED) for name, value in workload.items()}
    inputs["data"] = Input("normal bfloat16", Kind.ASSUMED)
    chart = Chart("Error of a BF16 AllReduce", "Ranks", "Relative RMS error", RANKS, series)
    return Study(SIM, inputs, figures, [chart])


def rms_errors(ranks: int, sim: str = SIM) -> dict[str, float]:
    arrays = np.random.default_rng(SEED).standard_normal((ranks, COUNT)).astype(ml_dtypes.bfloat16)
    exact = arrays.astype(np.float64).sum(axis=0)
    with Cluster(ranks, sim) as cluster:
        sums = {
            name: cluster.all_reduce(arrays, algorithm=algorithm).outputs[0].astype(np.float64)
            for name, algorithm in ALGORITHMS.items()
        }
    return {
        name: float(np.linalg.norm(total - exact) / np.linalg.norm(exact))
        for name, total in sums.items()
    }
