"""A Haskell program trains through the 0.9 library."""

import os
from pathlib import Path

from api import ROOT, library_of, output_of

from tools.build.haskell import ghc


def test_a_perceptron_learns_fashion_mnist(tmp_path):
    folder, program = library_of("0.9").parent, tmp_path / "perceptron"
    linking = [f"-L{folder}", "-lmxnet", f"-optl-Wl,-rpath,{folder}"]
    source = ROOT / "examples" / "Perceptron.hs"
    output_of(*ghc(), "-Wall", "-Werror", source, "-outputdir", tmp_path, "-o", program, *linking)
    data = Path(os.environ["EMMEX_FASHION_MNIST"])
    kinds = ("images-idx3", "labels-idx1")
    files = [data / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in kinds]
    accuracies = [float(line.split()[-1]) for line in output_of(program, *files).splitlines()]
    assert len(accuracies) == 3
    assert accuracies[0] < accuracies[-1] > 0.82
