"""Trains a small recommendation model, with every collective on the RTL.

    torchrun --standalone --nproc-per-node 4 examples/recommender.py [--compile] [--backend gloo]

Each rank owns some of the embedding tables, and has a batch of its own. One AllToAll takes the
batch's ids to the tables' owners, and another brings back their vectors; the gradients return by a
third. The dense layers are on every rank, and DDP averages their gradients with an AllReduce.
"""

import argparse
import gc
import os
from collections import defaultdict

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed._functional_collectives import all_to_all_single
from torch.nn.parallel import DistributedDataParallel

import msgengine.torch

TABLES_A_RANK, ROWS, WIDTH = 2, 16, 8
BATCH, DENSE_FEATURES, HIDDEN = 64, 4, 32


class Recommender(nn.Module):
    """The tables are an argument and no parameter, so DDP leaves them alone."""

    def __init__(self, ranks):
        super().__init__()
        vectors = 1 + ranks * TABLES_A_RANK
        self.bottom = nn.Sequential(nn.Linear(DENSE_FEATURES, WIDTH), nn.ReLU())
        self.top = nn.Sequential(
            nn.Linear(vectors * (WIDTH + 1), HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)
        )

    def forward(self, dense, ids, tables):
        """`ids` is [owner, sample, table]; `tables` has this rank's, one after another."""
        wanted = exchange(ids) + ROWS * torch.arange(TABLES_A_RANK)
        found = exchange(nn.functional.embedding(wanted, tables))
        context = self.bottom(dense).unsqueeze(1)
        vectors = torch.cat([context, found.transpose(0, 1).flatten(1, 2)], dim=1)
        interactions = (vectors * context).sum(dim=2)
        return self.top(torch.cat([vectors.flatten(1), interactions], dim=1)).squeeze(1)


def exchange(blocks):
    """Block r goes to rank r. torch.compile traces this form, and autograd reverses it."""
    rows = [1] * len(blocks)
    return all_to_all_single(blocks.contiguous(), rows, rows, dist.group.WORLD)


def train(steps, compiler=None):
    """Yields each step's loss, averaged over the ranks."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(rank)  # DDP then gives every rank the dense layers of rank 0
    tables = nn.Parameter(0.1 * torch.randn(TABLES_A_RANK * ROWS, WIDTH))
    model = Recommender(ranks)
    if compiler:
        model = torch.compile(model, fullgraph=True, backend=compiler)
    model = DistributedDataParallel(model)
    optimizer = torch.optim.Adam([tables, *model.parameters()], lr=0.02)
    for _ in range(steps):
        dense = torch.randn(BATCH, DENSE_FEATURES)
        ids = torch.randint(ROWS, (ranks, BATCH, TABLES_A_RANK))
        # Clicks depend on tables of every rank, so nothing is learnt unless the exchanges work.
        clicked = (2 * (ids % 2) - 1).sum(dim=(0, 2)) + dense[:, 0] > 0
        scores = model(dense, ids, tables)
        loss = nn.functional.binary_cross_entropy_with_logits(scores, clicked.float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total = loss.detach().clone()
        dist.all_reduce(total)
        yield total.item() / ranks


def report():
    by_collective = defaultdict(list)
    for timing in msgengine.torch.history():
        by_collective[timing.collective].append(timing)
    for name, timings in by_collective.items():
        total_us = sum(timing.time_us or 0 for timing in timings)
        print(f"{name:<12}{len(timings):4} calls{total_us:8.1f} us on {timings[0].sim}")
    counters = msgengine.torch.counters()
    for name in ("engine.wqes", "engine.nmc_bytes", "doorbell.sent_bytes"):
        print(f"{name:<20}{counters[name]:10,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--backend", default="msgengine")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--compile", nargs="?", const="inductor", metavar="COMPILER")
    arguments = parser.parse_args()
    if "RANK" not in os.environ:
        parser.error("start it with torchrun --standalone --nproc-per-node 4")

    dist.init_process_group(arguments.backend)
    for step, loss in enumerate(train(arguments.steps, arguments.compile), 1):
        if dist.get_rank() == 0:
            print(f"step {step:2}  loss {loss:.7f}")
    if dist.get_rank() == 0 and arguments.backend == "msgengine":
        report()
    gc.collect()  # DDP holds the group, and gloo's threads must end before Python does
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
