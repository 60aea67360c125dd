import copy

import torch

from oscine.adam import Adam


def test_steps_equal_those_of_torchs_optimiser():
    torch.manual_seed(0)
    ours = torch.nn.Conv2d(3, 4, 2).to(memory_format=torch.channels_last)
    ours.unused = torch.nn.Parameter(torch.ones(2))
    theirs = copy.deepcopy(ours)
    adam = Adam(list(ours.parameters()), weight_decay=0.1)
    reference = torch.optim.AdamW(theirs.parameters(), lr=0.01, weight_decay=0.1)
    for images in torch.randn(5, 2, 3, 4, 4):
        for model in (ours, theirs):
            model.zero_grad()
            model(images).square().mean().backward()
        adam.step(0.01)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
