"""The walk's three steps are compiled apart, and called by their addresses.

So each is compiled once, for Python and for the walk, and processes that start together share the work.
That needs their types in advance, which are these records' fields, in order.
"""

import fcntl
import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numba
from numba import boolean, float64, int32, int64, uint64
from numba.core import cgutils

from dpvar.kernels.least_squares import least_squares
from dpvar.kernels.pose import pose
from dpvar.kernels.problem import Layout, Level, NodeProblem
from dpvar.kernels.rounding import controlled_rounding

_numba: Any = numba
_utilities: Any = cgutils


def record(kind: type, *fields: Any) -> Any:
    return _numba.types.NamedTuple(fields, kind)


def several(*fields: Any) -> Any:
    return _numba.types.Tuple(fields)


INTS, CELLS, FLOATS, KEYS = int64[::1], int32[::1], float64[::1], uint64[::1]
_TABLE, _GRID, _LABELS = float64[:, ::1], int64[:, ::1], int32[:, ::1]
HISTOGRAMS = INTS, CELLS, FLOATS
LAYOUT = record(Layout, int64, int64, INTS, _GRID, INTS, *[boolean] * 3, float64, float64, boolean)
LEVEL = record(
    Level,
    *(_LABELS, INTS, int64, INTS, KEYS, _TABLE, _TABLE, KEYS, int64[:, :, ::1], boolean[::1], _LABELS),
    *(_TABLE, _TABLE, INTS, KEYS, *HISTOGRAMS, *HISTOGRAMS),
)
_PROBLEM = record(NodeProblem, int64, boolean, FLOATS, _GRID, INTS, *[_TABLE] * 4)


@dataclass(frozen=True)
class Part:
    kernel: Any
    result: Any
    arguments: tuple[Any, ...]

    def load(self) -> int:
        """Compiles it, or reads it from the cache. Returns its address."""
        self.kernel.compile(self.arguments)
        found = self.kernel.overloads[self.arguments]
        assert found.signature.return_type == self.result
        return int(found.library.get_pointer_to_function(found.fndesc.llvm_func_name))

    def caller(self) -> Callable[[int, tuple[Any, ...]], Any]:
        """For kernels: takes the address, and the arguments as a tuple."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            convention, types = context.call_conv, (self.result, self.arguments)
            function = builder.inttoptr(values[0], convention.get_function_type(*types).as_pointer())
            arguments = _utilities.unpack_tuple(builder, values[1])
            status, result = convention.call_function(builder, function, *types, arguments)
            with builder.if_then(status.is_error, likely=False):
                convention.return_status_propagate(builder, status)
            return result

        def call(typing: Any, address: Any, arguments: Any) -> Any:
            return self.result(int64, several(*self.arguments)), emit

        return _numba.extending.intrinsic(call)  # type: ignore[no-any-return]


POSE = Part(pose, _PROBLEM, (LAYOUT, LEVEL, uint64, int64, int64, boolean, CELLS, FLOATS, INTS))
LEAST_SQUARES = Part(least_squares, several(_TABLE, int64), (LAYOUT, _PROBLEM))
ROUNDING = Part(controlled_rounding, several(_TABLE, boolean), (LAYOUT, _PROBLEM, _TABLE, uint64))
call_pose, call_least_squares, call_rounding = POSE.caller(), LEAST_SQUARES.caller(), ROUNDING.caller()


def share_compiling(parts: Sequence[Part]) -> None:
    """Fills the cache. A process compiles what no other has begun, and then waits for the rest."""
    for flags, part in product((fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_EX), parts):
        if not (folder := part.kernel.stats.cache_path):
            return
        done = Path(folder, f"{part.kernel.__name__}.done")
        if not done.exists():
            # Where files cannot be locked at all, each process compiles for itself.
            with suppress(OSError), done.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, flags)
                with _uncollected():
                    part.load()
                done.touch()


@contextmanager
def _uncollected() -> Iterator[None]:
    """The compiler keeps most of what it makes, and looking for garbage in it takes a tenth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
