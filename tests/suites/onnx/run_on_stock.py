"""PREFIX INPUTS.npz OUTPUTS.npz: runs a checkpoint on stock MXNet."""

import sys

import mxnet as mx
import numpy as np

symbol, arguments, states = mx.model.load_checkpoint(sys.argv[1], 0)
inputs = {name: mx.nd.array(x, dtype=x.dtype) for name, x in np.load(sys.argv[2]).items()}
outputs = symbol.bind(mx.cpu(), arguments | inputs, aux_states=states, grad_req="null").forward()
np.savez(sys.argv[3], *(output.asnumpy() for output in outputs))
