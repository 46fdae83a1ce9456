"""The loops of a categorical distribution, on arrays of [seeds, action width, options, columns].

On a minibatch this small, each NumPy call that broadcasts or reduces would cost more than its arithmetic.
`scratch` has a number for each column.
"""

import numpy as np

from rewardlab.core.compiling import compiled, compiled_strictly, inlined
from rewardlab.nn.indexing import Index


@inlined
def _sum_options(terms: np.ndarray, sums: np.ndarray) -> None:
    for k in range(len(sums)):
        sums[k] = terms[0, k]
    for option in range(1, len(terms)):
        for k in range(len(sums)):
            sums[k] += terms[option, k]


@compiled
def subtract_largest(logits: np.ndarray, scratch: np.ndarray) -> None:
    seeds, width, options, columns = logits.shape
    for s in range(seeds):
        for dimension in range(width):
            own = logits[s, dimension]
            for option in range(options):
                for k in range(columns):
                    scratch[k] = own[option, k] if option == 0 or own[option, k] > scratch[k] else scratch[k]
            for option in range(options):
                for k in range(columns):
                    own[option, k] -= scratch[k]


@compiled
def invert_cumulative(probabilities: np.ndarray, noise: np.ndarray, actions: np.ndarray) -> None:
    """The probabilities become cumulative."""
    seeds, width, options, samples = probabilities.shape
    for s in range(seeds):
        for dimension in range(width):
            cumulative = probabilities[s, dimension]
            for option in range(1, options):
                for k in range(samples):
                    cumulative[option, k] += cumulative[option - 1, k]
            for option in range(options - 1):
                for k in range(samples):
                    drawn = noise[s, dimension, k] * cumulative[options - 1, k]
                    actions[s, dimension, k] += cumulative[option, k] < drawn


@compiled
def add_chosen(dist_params: np.ndarray, actions: np.ndarray, index: Index, sums: np.ndarray) -> None:
    for s in range(len(actions)):
        for dimension in range(actions.shape[1]):
            for k in range(actions.shape[2]):
                column = np.uint64(k if index is None else index[s, k])
                sums[s, k] += dist_params[s, dimension, np.uint64(actions[s, dimension, k]), column]


@compiled_strictly
def log_prob_grad(
    probabilities: np.ndarray,
    actions: np.ndarray,
    index: Index,
    weights: np.ndarray,
    grad: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Each option's weight, less its probability's share of all the weights. `grad` starts at 0."""
    for s in range(len(actions)):
        for dimension in range(actions.shape[1]):
            chosen = grad[s, dimension]
            for k in range(actions.shape[2]):
                column = np.uint64(k if index is None else index[s, k])
                chosen[np.uint64(actions[s, dimension, k]), column] += weights[s, k]
            _sum_options(chosen, scratch)
            for option in range(len(chosen)):
                for k in range(len(scratch)):
                    chosen[option, k] -= probabilities[s, dimension, option, k] * scratch[k]


@compiled_strictly
def entropy_grad(probabilities: np.ndarray, terms: np.ndarray, scratch: np.ndarray) -> None:
    """Turns the terms p·log p into p·Σ(p·log p) − p·log p."""
    seeds, width, options, columns = terms.shape
    for s in range(seeds):
        for dimension in range(width):
            own = terms[s, dimension]
            _sum_options(own, scratch)
            for option in range(options):
                for k in range(columns):
                    own[option, k] = probabilities[s, dimension, option, k] * scratch[k] - own[option, k]
