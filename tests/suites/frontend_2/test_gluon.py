"""Gluon 2 on both libraries: training, hybridizing, files and loaders."""

import mxnet as mx
import numpy as onp
import pytest
import scipy.sparse
from libraries import assert_same, raised
from mxnet import autograd, gluon, np, npx
from mxnet.gluon import nn


class Network(nn.HybridBlock):
    """Layers, and NumPy's operators between them."""

    def __init__(self):
        super().__init__()
        self.convolution, self.norm = nn.Conv2D(6, 3, use_bias=False), nn.BatchNorm()
        self.recurrent, self.head = gluon.rnn.LSTM(8, layout="NTC"), nn.Dense(4)

    def forward(self, x):
        y = npx.pooling(np.tanh(self.norm(self.convolution(x))), (2, 2), (2, 2), pool_type="avg")
        steps = self.recurrent(y.reshape(-1, 6, 9).transpose(0, 2, 1))
        return self.head(np.concatenate([steps[:, -1], np.mean(y, axis=(2, 3)) * 2], axis=1))


def task(count=64):
    """The label is the image's brightest quarter."""
    images = onp.random.default_rng(0).normal(size=(count, 1, 8, 8)).astype("float32")
    labels = images.reshape(count, 2, 4, 2, 4).sum((2, 4)).reshape(count, 4).argmax(1)
    return np.array(images), np.array(labels)


def seeded_network():
    network = Network()
    network.initialize()
    network(task(2)[0])
    generator = onp.random.default_rng(1)
    for name, parameter in network.collect_params().items():
        if not name.startswith("norm"):
            parameter.set_data(np.array(generator.normal(0, 0.3, parameter.shape), dtype="float32"))
    return network


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "rmsprop", "adabelief"])
@pytest.mark.parametrize("is_hybrid", [True, False])
def test_training_follows_stock(same, optimizer, is_hybrid):
    def train():
        network, (images, labels), losses = seeded_network(), task(), []
        network.hybridize(is_hybrid)
        settings = {"learning_rate": 0.5 if optimizer == "sgd" else 0.02, "wd": 1e-3}
        trainer = gluon.Trainer(network.collect_params(), optimizer, settings)
        for _ in range(20):
            with autograd.record():
                loss = gluon.loss.SoftmaxCrossEntropyLoss()(network(images), labels)
            loss.backward()
            trainer.step(len(labels))
            losses.append(loss.mean().item())
        return losses

    losses = same(train, rtol=1e-3)
    assert losses[-1] < losses[0]


def test_each_library_runs_what_the_other_exports(both, tmp_path):
    def export(prefix):
        network = seeded_network()
        network.hybridize()
        y = network(task(3)[0])
        return network.export(prefix), y

    def run(files):
        return gluon.SymbolBlock.imports(files[0], ["data"], files[1])(task(3)[0])

    for index, (writer, reader) in enumerate([both, both[::-1]]):
        files, wanted = writer(export, str(tmp_path / f"net{index}"))
        assert_same(reader(run, files), wanted, atol=1e-5)


def test_the_first_call_of_a_hybridized_block_runs_once(same):
    def first_and_second():
        dropout, x, draws = nn.Dropout(0.5), np.ones(64), []
        dropout.hybridize()
        for _ in range(2):
            mx.random.seed(3)
            with autograd.record():
                draws.append(dropout(x))
        return bool((draws[0] == draws[1]).all())

    assert same(first_and_second)


def test_what_a_hybridized_block_cannot_do(both):
    def attempts():
        stranger = np.ones(2)

        def in_place(x):
            x += 1
            return x

        blocks = [nn.HybridLambda(step) for step in (in_place, lambda x: x + stranger)]
        for block in blocks:
            block.hybridize()
        return [raised(block, np.ones(2)) for block in blocks]

    stocks, ours = both(attempts)
    assert [error.kind for error in ours] == [error.kind for error in stocks]
    assert "in place" in ours[0].message
    assert "pass such an array as an argument" in ours[1].message


def test_detach_holds_in_a_hybridized_block(emmex):
    def slope():
        block, x = nn.HybridLambda(lambda x: x * x.detach()), np.array([3.0])
        block.hybridize()
        x.attach_grad()
        with autograd.record():
            y = block(x)
        y.backward()
        return x.grad.item()

    assert emmex(slope) == 3


def test_loops_whose_states_come_in_any_order(same):
    def results():
        def loop(data):
            def body(item, states):
                return item * states[1], [item + 1, states[1] + states[2], states[2] * 2]

            stacked, states = npx.foreach(body, data, [data[0], data[0] * 2, data[0] + 1])
            return stacked, *states

        block = nn.HybridLambda(loop)
        eager = block(np.arange(6).reshape(3, 2))
        block.hybridize()
        return eager, block(np.arange(6).reshape(3, 2))

    same(results)


def test_two_states_of_a_loop_need_two_arrays(emmex):
    def attempt():
        zero = np.zeros(1)
        steps = (lambda a, b: a + b < 9), (lambda a, b: (a, [a + 1, b + 2]))
        return raised(npx.while_loop, *steps, [zero, zero], 5)

    assert "give one of them a copy" in emmex(attempt).message


def test_the_native_loader(same):
    def batches():
        images = np.arange(7 * 4 * 4 * 3).reshape(7, 4, 4, 3).astype("uint8")
        pairs = gluon.data.ArrayDataset(images, np.arange(7))
        tensors = pairs.transform_first(gluon.data.vision.transforms.ToTensor())
        loader = gluon.data.DataLoader(tensors, 3, num_workers=2, try_nopython=True)
        return len(loader), [[x.asnumpy() for x in batch] for _ in range(2) for batch in loader]

    assert same(batches)[0] == 3


def test_sparse_arrays_in_numpys_files(both, tmp_path):
    def save(file):
        npx.reset_np()
        dense = mx.nd.array([[0, 1], [0, 0], [2, 3]])
        npx.savez(file, dense, rows=dense.tostype("row_sparse"), cells=dense.tostype("csr"))

    def load(file):
        npx.reset_np()
        return {name: (x.stype, x) for name, x in sorted(mx.nd.load(file).items())}

    for index, (writer, reader) in enumerate([both, both[::-1]]):
        writer(save, file := str(tmp_path / f"{index}.npz"))
        assert_same(reader(load, file), writer(load, file))
        assert [kind for kind, _ in reader(load, file).values()] == ["default", "csr", "row_sparse"]


def test_scipys_file_loads_under_an_empty_name(same, tmp_path):
    scipy.sparse.save_npz(file := str(tmp_path / "matrix.npz"), scipy.sparse.csr_matrix(onp.eye(3)))
    loaded = same(lambda: {name: x.data for name, x in mx.nd.load(file).items()})
    assert loaded[""].tolist() == [1, 1, 1]
