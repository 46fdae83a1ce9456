"""A network's forward and backward pass as machine code, one seed at a time.

A seed's numbers thus never depend on its neighbours, and its activations stay in the processor's cache.
Each layer is a [units, samples] matrix, and `hidden` holds those between the input and the output.
"""

import numpy as np

from rewardlab.core.compiling import clamp, compiled, compiled_with_blas, inlined

ZERO, ONE = np.float32(0), np.float32(1)
FEW_ROWS = 6
NEGLIGIBLE = np.float32(1e-30)
"""Smaller numbers are set to 0, since arithmetic on subnormal ones is slow."""

# The rational approximation of tanh in the Eigen library, from the highest power down.
_SATURATED = np.float32(7.90531110763549805)
_NUMERATOR = tuple(
    np.array(
        [
            *(-2.76076847742355e-16, 2.00018790482477e-13, -8.60467152213735e-11, 5.12229709037114e-08),
            *(1.48572235717979e-05, 6.37261928875436e-04, 4.89352455891786e-03),
        ],
        np.float32,
    )
)
_DENOMINATOR = tuple(
    np.array(
        [1.19825839466702e-06, 1.18534705686654e-04, 2.26843463243900e-03, 4.89352518554385e-03], np.float32
    )
)


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@inlined
def _tanh(x: float) -> float:
    """Accurate to float32. It vectorises, which the C library's does not."""
    x = clamp(x, -_SATURATED, _SATURATED)  # type: ignore[arg-type]
    return x * _polynomial(_NUMERATOR, x * x) / _polynomial(_DENOMINATOR, x * x)


@compiled_with_blas
def _product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """For a few rows, as in an output layer, BLAS would spend most of its time rearranging `b`."""
    if len(a) > FEW_ROWS:
        np.dot(a, b, out)
    else:
        for row in range(len(a)):
            np.dot(np.ascontiguousarray(a[row]), b, out[row])


@compiled_with_blas
def forward(
    sizes: np.ndarray, relu: bool, weights: np.ndarray, x: np.ndarray, hidden: np.ndarray, out: np.ndarray
) -> None:
    """From [seeds, inputs, samples] to [seeds, outputs, samples]. `hidden` is left as the last seed's."""
    samples, last = x.shape[2], len(sizes) - 2
    for s in range(len(x)):
        below, at, used = x[s], 0, 0
        for depth in range(last + 1):
            inputs, units = sizes[depth], sizes[depth + 1]
            layer = out[s] if depth == last else hidden[used:][: units * samples].reshape((units, samples))
            _product(weights[s, at : at + units * inputs].reshape((units, inputs)), below, layer)
            at += units * inputs
            for unit in range(units):
                row, bias = layer[unit], weights[s, at + unit]
                if depth == last:
                    for k in range(samples):
                        row[k] += bias
                elif relu:
                    for k in range(samples):
                        total = row[k] + bias
                        row[k] = ZERO if total < ZERO else total
                else:
                    for k in range(samples):
                        row[k] = _tanh(row[k] + bias)
            below, at, used = layer, at + units, used + units * samples


@compiled_with_blas
def backward(
    sizes: np.ndarray,
    relu: bool,
    weights: np.ndarray,
    x: np.ndarray,
    hidden: np.ndarray,
    grad: np.ndarray,
    weight_grad: np.ndarray,
    input_grad: np.ndarray,
) -> None:
    """One seed's gradients from `grad`, that at the output. An empty one is not computed.

    Each hidden layer is overwritten by its gradient. `hidden` has room for one more layer after them.
    """
    samples, at, used = x.shape[1], len(weights), 0
    for depth in range(1, len(sizes) - 1):
        used += sizes[depth] * samples
    spare = used
    for depth in range(len(sizes) - 2, -1, -1):
        inputs, units = sizes[depth], sizes[depth + 1]
        shape = inputs, samples
        at, used = at - (inputs + 1) * units, used - inputs * samples
        matrix = weights[at : at + units * inputs].reshape((units, inputs))
        below = hidden[used:][: inputs * samples].reshape(shape) if depth else x
        if weight_grad.size:
            _product(grad, below.T, weight_grad[at : at + units * inputs].reshape((units, inputs)))
            for unit in range(units):
                row, total = grad[unit], ZERO
                for k in range(samples):
                    total += row[k]
                weight_grad[at + units * inputs + unit] = total
        if depth or input_grad.size:
            passed = hidden[spare:][: inputs * samples].reshape(shape) if depth else input_grad
            _product(matrix.T, grad, passed)
            for unit in range(inputs if depth else 0):
                row, incoming = below[unit], passed[unit]
                if relu:
                    for k in range(samples):
                        slope = incoming[k]
                        row[k] = slope if row[k] > ZERO else ZERO
                else:
                    for k in range(samples):
                        row[k] = incoming[k] * (ONE - row[k] * row[k])
        grad = below


@compiled
def move_towards(weights: np.ndarray, goal: np.ndarray, share: float) -> None:
    for k in range(len(weights)):
        weights[k] += np.float32(share) * (goal[k] - weights[k])
