"""A training script that checks its node, and keeps its loaders beside its GPU.

Run it as `torchrun --nproc-per-node 4 train.py /data/train`.
"""

import contextlib
import os
import sys

import nodegauge
import torch

device = int(os.environ.get("LOCAL_RANK", "0"))
model = torch.nn.Linear(64, 1).to(device if torch.cuda.is_available() else "cpu")
samples = torch.utils.data.TensorDataset(torch.randn(4096, 64), torch.randn(4096, 1))

# The next five lines are nodegauge's. Loaders that start in NearGpu inherit its cores.
for finding in nodegauge.preflight(sys.argv[1], cuda_device=device).findings:
    print(finding.severity.name, finding.component, finding.evidence, finding.action)
session = nodegauge.Session()
gpu = nodegauge.gpu_of_cuda_device(session, device) if session.node.gpus else None
with contextlib.nullcontext() if gpu is None else nodegauge.NearGpu(session, gpu):
    batches = iter(torch.utils.data.DataLoader(samples, batch_size=256, num_workers=2))

optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for inputs, targets in batches:
    where = model.weight.device
    loss = torch.nn.functional.mse_loss(model(inputs.to(where)), targets.to(where))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"loss {loss.item():.3f}")
