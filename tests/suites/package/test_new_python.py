"""What NumPy, SciPy and Python have removed comes back for the frontend, and for it alone."""

import json

import pytest


def test_other_code_sees_no_change(newest):
    code = """
        import sys, multiprocessing, numpy
        before = dict(vars(numpy))
        import mxnet, numpy
        assert numpy is sys.modules["numpy"]
        assert all(vars(numpy)[name] is value for name, value in before.items())
        print([name for name in ("int", "PZERO", "alltrue", "in1d") if hasattr(numpy, name)])
        print("distutils" in sys.modules, multiprocessing.get_start_method(), repr(numpy.int8(1)))
    """
    assert newest.on_emmex(code).splitlines() == ["[]", "False forkserver np.int8(1)"]


def test_every_name_that_the_frontend_takes_from_numpy_exists(newest):
    code = """
        import ast, json, pathlib, mxnet
        used = set()
        for file in pathlib.Path(mxnet.__file__).parent.rglob("*.py"):
            nodes = list(ast.walk(ast.parse(file.read_text())))
            imports = [name for n in nodes if isinstance(n, ast.Import) for name in n.names]
            aliases = {name.asname or name.name for name in imports if name.name == "numpy"}
            for node in nodes:
                if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in aliases:
                    used.add(node.attr)
        print(json.dumps({name: hasattr(mxnet.base._np, name) for name in used}))
    """
    found = json.loads(newest.on_emmex(code))
    assert len(found) > 200
    assert [name for name, exists in found.items() if not exists] == []


CASES = {
    "mx.np.bool is bool, mx.np.NINF, mx.np.NZERO": "(True, -inf, -0.0)",
    "bool(mx.np.alltrue([1, 0])), mx.np.msort([2, 1]).tolist()": "(False, [1, 2])",
    "mx.np.in1d([[1, 2]], [2]).tolist(), float(mx.np.trapz([1, 3]))": "([False, True], 2.0)",
    "mx.nd.moveaxis(mx.nd.ones((2, 3)), 0, -1).shape": "(3, 2)",
    "mx.recordio.unpack(mx.recordio.pack((0, [1, 2], 0, 0), b'x'))[0].label.tolist()": "[1.0, 2.0]",
    "mx.nd.ones(6).reshape(-1).tile((np.int64(2), np.int32(1))).shape": "(2, 6)",
    "mx.sym.var('x', shape=(np.int64(2), 3)).attr('__shape__')": "(2, 3)",
    "mx.sym.var('x', attr={'note': 'np.int64(2)'}).attr('note')": "np.int64(2)",
    "bool(np.all(mx.nd.ones(2) == 1))": "True",
}


def test_calls_give_what_they_give_on_numpy_1_23(venv):
    code = """
        import sys, warnings, mxnet as mx, numpy as np
        if np.__version__ > "2":
            warnings.simplefilter("error")
        for expression in sys.argv[1:]:
            print(eval(expression))
    """
    assert dict(zip(CASES, venv.on_emmex(code, *CASES).splitlines())) == CASES


def test_a_function_that_numpy_1_23_refuses_is_still_refused(venv):
    assert "RuntimeError" in venv.failure("emmex", "python", "-c", "import mxnet; mxnet.np.npv(1)")


@pytest.mark.parametrize("method", ["default", "spawn"])
def test_data_loader_workers_run_on_emmex(newest, method):
    (newest.folder / "loader.py").write_text("""
import multiprocessing, sys
import mxnet as mx

def describe(index):
    return [index, "/emmex/" in mx.base._LIB._name, __name__ == "__main__"]

if __name__ == "__main__":
    if sys.argv[1] != "default":
        multiprocessing.set_start_method(sys.argv[1])
    multiprocessing.Lock()  # Fixes the start method, as tqdm does.
    dataset = mx.gluon.data.SimpleDataset([0, 1]).transform(describe)
    [batch] = mx.gluon.data.DataLoader(dataset, 2, num_workers=1)
    print(batch.asnumpy().tolist())
""")
    forked = int(method == "default")
    wanted = [[0, 1, forked], [1, 1, forked]]
    assert json.loads(newest.run("emmex", "python", "loader.py", method)) == wanted
