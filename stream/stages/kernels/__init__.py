"""How the live path's kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(*, fastmath: bool | set[str]) -> Callable[[Function], Function]:
    """A decorator for code that allocates nothing, and so can skip numba's reference counts."""
    njit: Any = numba.njit  # Its annotations leave out `_nrt`.
    decorator = njit(cache=True, fastmath=fastmath, error_model="numpy", nogil=True, _nrt=False)
    return cast("Callable[[Function], Function]", decorator)


def compiled_for(function: Function, *examples: Any) -> Function:
    """A kernel's machine code for arguments like these, loaded now and not at first use.

    Calling it skips numba's look at each argument's type, which for a tuple of arrays costs more
    than a live block's arithmetic. So the caller must keep to those types, and to C order.
    """
    dispatcher: Any = function
    typeof: Any = numba.typeof
    return cast("Function", dispatcher.compile(tuple(map(typeof, examples))))
