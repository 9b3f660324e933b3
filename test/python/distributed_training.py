"""One of two ranks that train under DistributedDataParallel: `distributed_training.py RANK FOLDER`.

It fails unless the weights follow those of torch's own layers, trained on both ranks' data.
"""

import copy
import sys

import cute_mlir.torch as ours
import torch
from torch import distributed, nn

rank, folder = int(sys.argv[1]), sys.argv[2]
distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(16, 16), nn.LayerNorm(16), nn.Linear(16, 16))
stock = copy.deepcopy(model)
assert len(ours.accelerate(model).swapped) == 3
shared = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD([*model.parameters(), *stock.parameters()], lr=0.5)
for _ in range(3):
    x, labels = torch.randn(2, 4, 16), torch.randint(16, (2, 4))
    optimizer.zero_grad()
    ours.cross_entropy(shared(x[rank]), labels[rank]).backward()
    nn.functional.cross_entropy(stock(x.flatten(0, 1)), labels.flatten()).backward()
    optimizer.step()
torch.testing.assert_close(model.state_dict(), stock.state_dict())
distributed.destroy_process_group()
