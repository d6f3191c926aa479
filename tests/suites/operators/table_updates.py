import numpy as np
from cases import FLAG, SINGLE, Array, forward, given, one_of, positive

WEIGHT = "a b"
SQUARES = positive(WEIGHT)
HALF = Array(WEIGHT, dtype="float16")
GRADIENT = {"rescale_grad": 0.5, "clip_gradient": one_of(-1, 0.3)}
STEP = {"lr": 0.1, "wd": 0.05, **GRADIENT}
LISTED = {"lrs": (0.1, 0.2), "wds": (0.05, 0.01), "num_weights": 2}
RATES = (positive("2"), positive("2"))
MOMENTS = (WEIGHT, SQUARES)
ONE = given([1])
COPIED = (
    given([0.5, -2], "float16"),
    Array("2", dtype="float16"),
    "2",
    positive("2"),
    given([0.5, -2]),
)
LAMB = {"learning_rates": (0.1, 0.2), "wds": (0.05, 0.01), "step_count": (1, 4), "num_tensors": 2}


def update(name, states, *, mixed=None, count=1, last=(), **params):
    """The cases of an update, and of its form with a float32 copy if it has one."""
    plain = (WEIGHT, WEIGHT, *states) * count
    halves = (HALF, HALF, *states, WEIGHT) * count

    def weights_of(inputs):
        return tuple(range(0, len(inputs), len(inputs) // count)) if count > 1 else ()

    return [
        *forward(name, *plain, *last, _dtypes=SINGLE, _into=weights_of(plain), **params),
        *forward(mixed or "", *halves, *last, _dtypes=SINGLE, _into=weights_of(halves), **params),
    ]


def adagrad(weight, grad, history, lr, axis=None):
    squares = grad**2 if axis is None else np.mean(grad**2, axis, keepdims=True)
    return weight - lr * grad / np.sqrt(history + squares)


CASES = [
    *update("sgd_update", (), mixed="mp_sgd_update", **STEP),
    *update("sgd_mom_update", (WEIGHT,), mixed="mp_sgd_mom_update", momentum=0.9, **STEP),
    *update("nag_mom_update", (WEIGHT,), momentum=0.9, **STEP),
    # Stock's mixed form takes the momentum's decay from the new weight.
    *update("", (WEIGHT,), mixed="mp_nag_mom_update", momentum=0.9, lr=0.1, **GRADIENT),
    *update("signsgd_update", (), **STEP),
    *update("signum_update", (WEIGHT,), momentum=0.6, wd_lh=0.2, **STEP),
    *update("adam_update ftrl_update", MOMENTS, **STEP),
    *update(
        "ftml_update", (SQUARES, SQUARES, WEIGHT), lr=0.1, wd=0.05, t=3, clip_grad=one_of(-1, 0.3)
    ),
    *update("rmsprop_update", (SQUARES,), clip_weights=one_of(-1, 1), **STEP),
    *update("rmspropalex_update", (SQUARES, Array(WEIGHT, -0.5, 0.5), WEIGHT), **STEP),
    *update("_sparse_adagrad_update", (SQUARES,), lr=0.1, _oracle=adagrad),
    *update(
        "_contrib_group_adagrad_update",
        (positive("a 1"),),
        lr=0.1,
        _oracle=lambda *x, lr: adagrad(*x, lr, 1),
    ),
    *update(
        "_adamw_update", MOMENTS, mixed="_mp_adamw_update", last=(ONE,), lr=0.1, wd=0.05, eta=0.7
    ),
    *update(
        "lamb_update_phase1",
        MOMENTS,
        mixed="mp_lamb_update_phase1",
        t=3,
        wd=0.05,
        bias_correction=FLAG,
        **GRADIENT,
    ),
    *update(
        "lamb_update_phase2",
        (positive("1"), positive("1")),
        lr=0.1,
        lower_bound=one_of(-1, 2),
        upper_bound=one_of(-1, 2.5),
    ),
    *forward(
        "mp_lamb_update_phase2",
        HALF,
        WEIGHT,
        ONE,
        ONE,
        WEIGHT,
        lr=0.1,
        _dtypes=SINGLE,
        _oracle=lambda _, step, r1, r2, master, lr: master - lr * step,
    ),
    *update("multi_sgd_update", (), mixed="multi_mp_sgd_update", count=2, **LISTED, **GRADIENT),
    *update(
        "multi_sgd_mom_update",
        (WEIGHT,),
        mixed="multi_mp_sgd_mom_update",
        count=2,
        momentum=0.9,
        **LISTED,
        **GRADIENT,
    ),
    *update(
        "preloaded_multi_sgd_update",
        (),
        mixed="preloaded_multi_mp_sgd_update",
        count=2,
        last=RATES,
        num_weights=2,
        **GRADIENT,
    ),
    *update(
        "preloaded_multi_sgd_mom_update",
        (WEIGHT,),
        mixed="preloaded_multi_mp_sgd_mom_update",
        count=2,
        last=RATES,
        momentum=0.9,
        num_weights=2,
        **GRADIENT,
    ),
    *update(
        "_multi_adamw_update",
        MOMENTS,
        mixed="_multi_mp_adamw_update",
        count=2,
        last=(ONE,),
        etas=(0.7, 1),
        **LISTED,
    ),
    *update("_multi_lamb_update", MOMENTS, count=2, bias_correction=FLAG, **LAMB, **GRADIENT),
    *forward("_multi_mp_lamb_update", *COPIED * 2, _into=(0, 5), _dtypes=SINGLE, **LAMB),
    *forward(
        "multi_lars", *[positive("a")] * 4, eta=0.1, eps=0.01, rescale_grad=0.5, _dtypes=SINGLE
    ),
    *forward("multi_sum_sq reset_arrays", "a", "b c", num_arrays=2),
    *forward("all_finite", "a"),
    *forward("multi_all_finite", "a", given([1, np.inf]), num_arrays=2),
]
