"""Quadrature, interpolation, special functions, and the conventions that every kernel shares."""

from jaxsat.numerics._batches import split_into_batches
from jaxsat.numerics._broadcasting import broadcast_fields
from jaxsat.numerics._interpolation import chebyshev_nodes, chebyshev_weights, cubic, tensor_weights
from jaxsat.numerics._kernel import (
    Real,
    check_range,
    constant,
    convert_argument,
    kernel,
    matmul,
    require_float64,
    traceable,
)
from jaxsat.numerics._quadrature import gauss_legendre, integrate
from jaxsat.numerics._special import guard, log_and_reciprocal, safe_sqrt, truncated_gamma

__all__ = [
    "Real",
    "broadcast_fields",
    "chebyshev_nodes",
    "chebyshev_weights",
    "check_range",
    "constant",
    "convert_argument",
    "cubic",
    "gauss_legendre",
    "guard",
    "integrate",
    "kernel",
    "log_and_reciprocal",
    "matmul",
    "require_float64",
    "safe_sqrt",
    "split_into_batches",
    "tensor_weights",
    "traceable",
    "truncated_gamma",
]
