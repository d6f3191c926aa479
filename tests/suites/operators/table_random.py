import numpy as np
from cases import (
    FLAG,
    SINGLE,
    Array,
    draws_of,
    fixed,
    forward,
    given,
    indices,
    one_of,
    positive,
    rows,
)

MANY = (20000,)
WEIGHTS = given([0.1, 0.2, 0.3, 0.4])
DISTRIBUTIONS = {
    "uniform": {"low": -1, "high": 3},
    "normal": {"loc": 2, "scale": 3},
    "gamma": {"alpha": one_of(0.4, 5), "beta": 2},
    "exponential": {"lam": 3},
    "poisson": {"lam": one_of(3, 40)},
    "negative_binomial": {"k": 3, "p": 0.3},
    "generalized_negative_binomial": {"mu": 4, "alpha": one_of(0, 0.5)},
}
SHARE = Array("a", 0.2, 0.8)
COUNTS = indices("a b", 6)


def legacy_forms(name, params):
    return [
        *draws_of(f"_random_{name}", shape=MANY, dtype=one_of("float32", "float64"), **params),
        *draws_of(f"_random_{name}_like", "20000", **params),
    ]


CASES = [
    *(case for name, params in DISTRIBUTIONS.items() for case in legacy_forms(name, params)),
    *draws_of("_sample_uniform _sample_normal", Array("a", -2, 0), positive("a"), shape=MANY),
    *draws_of(
        "_sample_gamma _sample_generalized_negative_binomial",
        positive("a"),
        positive("a"),
        shape=MANY,
    ),
    *draws_of("_sample_exponential _sample_poisson", positive("a b"), shape=MANY),
    *draws_of("_sample_negative_binomial", indices("a", 6, low=1), SHARE, shape=MANY),
    *draws_of(
        "_random_randint", low=-3, high=one_of(4, 1000), shape=MANY, dtype=one_of("int32", "int64")
    ),
    *draws_of("_sample_multinomial", WEIGHTS, shape=MANY, get_prob=FLAG, _dtypes=SINGLE),
    *draws_of("_sample_unique_zipfian", range_max=500, shape=(1000, 20)),
    *forward("_shuffle", "9 b", _summary=lambda y: [y[np.argsort(y[:, 0])]]),
    *draws_of("Dropout", "20000", p=0.3),
    *draws_of("_npi_uniform _npi_uniform_n", low=-1, high=3, size=MANY),
    *draws_of("_npi_normal _npi_gumbel _npi_logistic", positive("20000"), loc=2, scale=None),
    *draws_of("_npi_normal _npi_gumbel _npi_logistic", loc=2, scale=3, size=MANY),
    *draws_of("_npi_normal_n", "a", positive("a"), loc=None, scale=None, size=MANY),
    *draws_of("_npi_gamma", shape=one_of(0.4, 5), scale=2, size=MANY),
    *draws_of("_npi_exponential _npi_rayleigh", scale=3, size=MANY),
    *draws_of("_npi_pareto _npi_weibull _npi_powerd", a=one_of(0.7, 3), size=MANY),
    *draws_of("_npi_bernoulli", prob=0.25, logit=None, is_logit=False, size=MANY),
    *draws_of("_npi_bernoulli", "20000", prob=None, logit=None, is_logit=True),
    *draws_of("_npi_choice", WEIGHTS, a=4, weighted=True, size=MANY, _dtypes=SINGLE),
    *draws_of("_npi_choice", a=30000, replace=FLAG, size=MANY),
    *draws_of("_npi_multinomial", n=12, pvals=(0.2, 0.5, 0.3), size=(5000,)),
    *rows(
        "_random_pdf_uniform",
        fixed(Array("a b", 0, 0.5)),
        Array("a", -2, 0),
        positive("a"),
        is_log=FLAG,
    ),
    *rows(
        "_random_pdf_normal _random_pdf_gamma",
        positive("a b"),
        positive("a"),
        positive("a"),
        is_log=FLAG,
    ),
    *rows("_random_pdf_exponential", positive("a b c"), positive("a"), is_log=FLAG),
    *rows("_random_pdf_poisson", COUNTS, positive("a"), is_log=FLAG),
    *rows(
        "_random_pdf_negative_binomial _random_pdf_generalized_negative_binomial",
        COUNTS,
        positive("a"),
        SHARE,
        is_log=FLAG,
    ),
    *rows("_random_pdf_dirichlet", Array("a b 3", 0.1, 0.5), positive("a 3"), is_log=FLAG),
]
