"""How kernels are compiled: once, into Numba's cache on disk, and never reassociated.

Only fused multiply-adds are allowed, so a value does not depend on where a block of work begins.
That is what makes running in pieces equal running at once.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast("Function", numba.njit(cache=True, nogil=True, **OPTIONS)(function))


def portable_kernel(function: Function) -> Function:
    """Without fused multiply-adds, so that plain arithmetic gives the same bits on any machine."""
    return cast("Function", numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it, so that their loops vectorise."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast("Function", numba.njit(**options, **OPTIONS)(function))
