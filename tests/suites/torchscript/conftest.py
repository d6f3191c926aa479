import pytest
import torch


@pytest.fixture(autouse=True)
def plain_pytorch():
    """Seeded, and without the optimiser of scripts, which costs time and has faults of its own."""
    torch.manual_seed(0)
    with torch.jit.optimized_execution(False):
        yield
