"""How every kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core.caching import UserWideCacheLocator
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.core.compiler import Compiler
from numba.misc.appdirs import AppDirs

from dpvar.kernels.references import by_reference

F = TypeVar("F", bound=Callable[..., Any])

_njit: Any = numba.njit
_features: Any = get_host_cpu_features
_FOLDER = Path(__file__).parent
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_FOLDER.glob("*.py")))).hexdigest()
_PROCESSOR = hashlib.sha256(
    f"{binding.get_process_triple()} {binding.get_host_cpu_name()} {_features()}".encode()
).hexdigest()

# No fast-math: reordered sums would make the numbers depend on the processor.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_LOCAL = (binding.Linkage.internal, binding.Linkage.private)


@cache
def _cache_folder(chosen: str) -> str:
    """Within the first that can be written of NUMBA_CACHE_DIR, the package and the user's caches."""
    users: str = AppDirs("dpvar", appauthor=False).user_cache_dir  # type: ignore[no-untyped-call]
    for parent in filter(None, (chosen, str(_FOLDER / "__pycache__"), users)):
        folder = Path(parent) / f"{_SOURCES[:16]}-{_PROCESSOR[:8]}"
        # numba's own test, on the folder that it will make within this one.
        with suppress(OSError):
            inner = folder / UserWideCacheLocator.get_suitable_cache_subpath(__file__)  # type: ignore[no-untyped-call]
            inner.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=inner).close()
            return str(folder)
    return ""


def compiled(function: F) -> F:
    """Compiles a function that Python calls, and caches it on disk.

    numba notices a change to the function's own file only, and would keep stale copies of the functions
    that it calls. So the cache's folder is named after all the kernels' sources. It is named after the
    processor too: two kinds that share a folder can race for one file, and load each other's code.
    With nowhere to write, nothing is cached, since numba would choose a folder that has no such name.
    """
    config: Any = numba.config
    chosen = config.CACHE_DIR
    config.CACHE_DIR = _cache_folder(chosen)
    try:
        return cast(F, _njit(cache=bool(config.CACHE_DIR), nogil=True, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = chosen


class _LinkedOnly(JITCodeLibrary):
    """Code that is optimised once, within the `compiled` function that it ends up in.

    numba would optimise it and make machine code of it again at every level of calls on the way there.
    """

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),
        ):
            for function in module.functions:
                if not function.is_declaration and function.linkage not in _LOCAL:
                    function.linkage = linkage


class _StepCompiler(Compiler):
    def define_pipelines(self) -> Any:
        state: Any = self.state
        state.library = cast(Any, _LinkedOnly)(state.targetctx.codegen(), state.func_id.func_qualname)
        return cast(Any, super()).define_pipelines()


def _inner(function: F, **options: bool) -> F:
    kernel = _njit(no_cpython_wrapper=True, pipeline_class=_StepCompiler, **options, **_OPTIONS)(function)
    # numba would compile another copy for each constant that an argument starts as.
    template, plain = kernel.get_call_template, cast(Any, numba.types).unliteral
    kernel.get_call_template = lambda args, kws: template(
        tuple(by_reference(plain(one)) for one in args), kws
    )
    return cast(F, kernel)


def step(function: F) -> F:
    """Compiles a function that only other kernels call. It is cached as part of them."""
    return _inner(function, _nrt=True)


def loop(function: F) -> F:
    """A `step` that allocates nothing, and so can skip the reference counting of its arrays."""
    return _inner(function, _nrt=False)


def as_step(function: F) -> F:
    """A `compiled` function for kernels to call. Its own copy is then compiled only if Python calls it."""
    return cast(F, step(cast(Any, function).py_func))
