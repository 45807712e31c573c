"""The peer in PyTorch: every subject's weights in one tensor, and batched matrix products."""

from itertools import pairwise

import numpy as np
import torch

from benchmarks.workloads import INIT_RANGE, MOMENTUM, RATE, Workload


def run(work: Workload, inputs: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    torch.manual_seed(seed)
    x, d = torch.from_numpy(inputs), torch.from_numpy(targets)

    def drawn(*shape: int) -> torch.Tensor:
        return torch.empty(work.subjects, *shape).uniform_(-INIT_RANGE, INIT_RANGE).requires_grad_()

    layers = [(drawn(senders, receivers), drawn(1, receivers)) for senders, receivers in pairwise(work.sizes)]
    optimiser = torch.optim.SGD([w for layer in layers for w in layer], RATE, MOMENTUM, fused=True)
    for _ in range(work.epochs):
        batches, total = [...], torch.zeros(work.subjects)
        if work.batch_size < work.patterns:
            batches = torch.rand(work.subjects, work.patterns).argsort(1).split(work.batch_size, 1)
        for rows in batches:
            activity = x[rows].expand(work.subjects, -1, -1)
            for weights, biases in layers:
                activity = torch.sigmoid(torch.baddbmm(biases, activity, weights))
            errors = 0.5 * (activity - d[rows]).square().sum((1, 2))
            optimiser.zero_grad()
            (errors.sum() / work.batch_size).backward()
            optimiser.step()
            total += errors.detach()
    return (total / work.patterns).numpy()
