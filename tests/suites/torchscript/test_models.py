"""Whole networks that PyTorch saved, against PyTorch's results."""

import copy

import pytest
import torch
import torchvision
import transformers
from running import relative_difference, run, saved
from torch import nn

from tools.build.paths import DEPS


def images(count, side):
    return torch.randn(count, 3, side, side)


def vision_model(name):
    """With weights that give outputs well away from zero."""
    model = torchvision.models.get_model(name)
    if name == "vit_b_32":
        nn.init.normal_(model.heads.head.weight, std=0.05)
        return model.eval()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.uniform_(layer.bias, -0.5, 0.5)
    with torch.no_grad():
        model(images(2, 224))
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 0.1
    return model.eval()


def assert_matches(ours, theirs):
    assert theirs.abs().max() > 0.01
    difference = relative_difference(ours, theirs)
    print(f"differs by {difference:.1e} of the largest output, {theirs.abs().max():.3f}")
    assert difference <= 1e-4


@pytest.fixture(scope="module", params=["resnet18", "mobilenet_v2", "vit_b_32"])
def network(request):
    torch.manual_seed(0)
    model = vision_model(request.param)
    calls = [(images(1, 224),), (images(2, 224),)]
    with torch.no_grad():
        return model, calls, [model(*call) for call in calls]


@pytest.mark.parametrize("is_traced", [True, False], ids=["traced", "scripted"])
def test_a_vision_model_matches_at_two_batch_sizes(network, is_traced, tmp_path):
    model, calls, wanted = network
    path = saved(
        torch.jit.trace(model, calls[0], check_trace=False) if is_traced else model, tmp_path
    )
    for ours, theirs in zip(run(path, *calls), wanted):
        assert_matches(ours, theirs)
    path.unlink()


def small_transformer():
    model = torchvision.models.VisionTransformer(32, 8, 2, 4, 32, 64, num_classes=10)
    nn.init.normal_(model.heads.head.weight)
    return model.eval()


@pytest.mark.parametrize("is_traced", [True, False], ids=["traced", "scripted"])
@pytest.mark.parametrize("name", ["resnet18", "transformer"])
def test_a_model_becomes_a_symbol_and_an_archive_again(name, is_traced, tmp_path):
    model = small_transformer() if name == "transformer" else vision_model(name)
    calls = [(images(1, 32),), (images(3, 32),)]
    path = saved(
        torch.jit.trace(model, calls[0], check_trace=False) if is_traced else model, tmp_path
    )
    results = run(path, *calls, action="graph", copy=tmp_path / "copy.pt")
    again = torch.jit.load(tmp_path / "copy.pt")
    assert list(again.state_dict()) == list(model.state_dict())
    for call, ours in zip(calls, results):
        assert_matches(ours, model(*call))
        assert_matches(again(*call), model(*call))


def test_scripted_interpolation_matches(tmp_path):
    model = nn.Sequential(
        nn.Upsample(scale_factor=1.5, mode="bilinear"), torchvision.transforms.Resize([5, 4])
    )
    x = images(2, 9)
    assert_matches(run(saved(model, tmp_path), (x,))[0], model(x))


class Generator(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(16, 32, num_layers=2, batch_first=True)
        self.head = nn.Linear(32, 16)

    def forward(self, x: torch.Tensor, steps: int):
        state = (torch.zeros(2, x.size(0), 32), torch.zeros(2, x.size(0), 32))
        outputs = []
        for _ in range(steps):
            y, state = self.lstm(x, state)
            x = self.head(y[:, -1:])
            outputs.append(x[:, 0])
        return torch.stack(outputs, 1)


def test_a_scripted_lstm_with_a_loop_matches(tmp_path):
    model = Generator().eval()
    calls = [(torch.randn(1, 5, 16), 3), (torch.randn(4, 2, 16), 7)]
    results = run(saved(model, tmp_path), *calls, copy=tmp_path / "copy.pt")
    again = torch.jit.load(tmp_path / "copy.pt")
    for call, ours in zip(calls, results):
        assert_matches(ours, model(*call))
        assert_matches(again(*call), model(*call))


def test_traced_distilbert_matches(tmp_path):
    name = "distilbert/distilbert-base-uncased"
    model = transformers.DistilBertModel.from_pretrained(
        name, torchscript=True, cache_dir=DEPS / "models" / "transformers"
    ).eval()
    calls = [
        (torch.randint(1000, 30000, shape), torch.ones(shape).long()) for shape in ((2, 9), (3, 14))
    ]
    for _, mask in calls:
        mask[1, 5:] = 0
    with torch.no_grad():
        path = saved(torch.jit.trace(model, calls[0], check_trace=False), tmp_path)
        for call, ours in zip(calls, run(path, *calls)):
            assert_matches(ours[0], model(*call)[0])
    path.unlink()


def move_off_the_kinks(model, x):
    """Shifts ResNet's biases until no ReLU's input is so near 0 that rounding decides its slope."""
    norms = (m for name, m in model.named_modules() if name.endswith(("bn1", "bn2")))

    def shift(_, inputs):
        bias = next(norms).bias
        while (is_near := inputs[0].abs().amin((0, 2, 3)) < 1e-4).any():
            bias += is_near * 3e-4
            inputs[0].add_(is_near[:, None, None] * 3e-4)

    hooks = [m.register_forward_pre_hook(shift) for m in model.modules() if isinstance(m, nn.ReLU)]
    with torch.no_grad():
        model(x)
    for hook in hooks:
        hook.remove()


@pytest.mark.parametrize("is_traced", [True, False], ids=["traced", "scripted"])
@pytest.mark.parametrize("trains", [False, True], ids=["eval", "train"])
def test_resnet18_has_the_same_gradients(trains, is_traced, tmp_path):
    model = vision_model("resnet18").train(trains)
    x, head_gradient = images(2, 64), torch.randn(2, 1000)
    move_off_the_kinks(model, x)
    twin = copy.deepcopy(model)
    script = torch.jit.trace(twin, x, check_trace=False) if is_traced else torch.jit.script(twin)
    script.load_state_dict(model.state_dict())
    [(gradients, buffers)] = run(saved(script, tmp_path), (x, head_gradient), action="gradients")
    model(x).backward(head_gradient)
    assert list(gradients) == [name for name, _ in model.named_parameters()]
    worst = max(
        relative_difference(gradients[name], p.grad) for name, p in model.named_parameters()
    )
    print(f"gradients differ by at most {worst:.1e} of each parameter's largest")
    assert worst <= 1e-3
    for name, buffer in model.named_buffers():
        assert relative_difference(buffers[name], buffer) <= 1e-4, name
