"""LIBRARY: trains GluonTS's DeepAR on a daily cycle, and forecasts the next day."""

import pickle
import sys
from pathlib import Path

import mxnet as mx
import numpy as np
from gluonts.dataset.common import ListDataset
from gluonts.model.predictor import Predictor
from gluonts.mx import DeepAREstimator, Trainer

from tools.conformance.libraries import require_library

library = sys.argv[1]
require_library(library, mx)
mx.random.seed(0)
np.random.seed(0)
hours = np.arange(24 * 41)
cycle = 10 + 5 * np.sin(hours * 2 * np.pi / 24)
series = cycle[:-24] + np.random.normal(0, 0.2, len(hours) - 24)
data = ListDataset([{"start": "2020-01-01", "target": series}], freq="h")
trainer = Trainer(epochs=3, num_batches_per_epoch=30, learning_rate=0.01)
predictor = DeepAREstimator(freq="h", prediction_length=24, trainer=trainer).train(data)
predictor.serialize(Path.cwd())
(forecast,) = Predictor.deserialize(Path.cwd()).predict(data)
Path(f"{library}.result").write_bytes(pickle.dumps((forecast.median, cycle[-24:])))
