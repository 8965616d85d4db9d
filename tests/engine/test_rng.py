"""Counter-based random streams."""

import numpy as np
from scipy.stats import kstest

from nnlab.engine.rng import RandomStreams


def test_streams_have_expected_distributions_and_are_uncorrelated():
    streams = RandomStreams.from_seed(0, np.arange(200))
    uniform, normal = streams.uniform(51), streams.normal(51)
    assert kstest(uniform.ravel(), "uniform", (-1, 2)).pvalue > 1e-3
    assert kstest(normal.ravel(), "norm").pvalue > 1e-3
    others = (
        RandomStreams.from_seed(1, np.arange(200)),
        RandomStreams.from_seed(0, np.arange(1, 201)),
        streams.fold_in(0),
    )
    for other in others:
        assert abs(np.corrcoef(uniform.ravel(), other.uniform(51).ravel())[0, 1]) < 0.04
