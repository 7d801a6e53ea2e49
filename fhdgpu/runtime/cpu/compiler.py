"""Quicker compiling and loading through Numba's internals, for the releases that `jit` lists as tested.

No other module may use those internals, and no result may depend on this one.

Numba's own compiler optimizes every function and generates its machine code, and then does both again inside each
caller, and each caller's caller. Our loops are trees of small functions, so that more than doubles LLVM's work.

Here a function that only other compiled functions call (a "callee") is only simplified, and stays LLVM IR. A function
that Python calls (an "entry point") links in all of its callees, at any depth, and is then inlined, vectorized and
turned into machine code once.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from llvmlite import binding as llvm
from numba import _dynfunc
from numba.core import caching, codegen, compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes


class _CalleeLibrary(codegen.JITCodeLibrary):
    """The LLVM module of a callee. It never becomes machine code on its own."""

    def add_llvm_module(self, module: Any) -> None:
        """Add a module after simplifying each of its functions.

        Without that, some loops ran a third slower. LLVM's whole pipeline for functions made none of them quicker.
        """
        module.data_layout = self._codegen._data_layout
        pass_builder = self._codegen._pass_builder()
        passes = llvm.create_new_function_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        for function in module.functions:
            if not function.is_declaration:
                passes.run(function, pass_builder)
        self._final_module.link_in(module)

    def finalize(self) -> None:
        """Mark the library as complete, and leave linking to the entry points."""
        self._finalized = True


class _EntryLibrary(_CalleeLibrary):
    """The LLVM module of an entry point."""

    def finalize(self) -> None:
        """Link in each callee once, optimize the whole module, and generate its machine code."""
        module = self._final_module
        exported = {function.name for function in module.functions if not function.is_declaration}
        pending = list(self._linking_libraries)
        linked = set()
        while pending:
            library = pending.pop(0)
            if library in linked:
                continue
            linked.add(library)
            self._reload_init.update(library._reload_init)
            if type(library) is _CalleeLibrary:
                module.link_in(library._final_module, preserve=True)
                pending += library._linking_libraries
            else:  # Numba's own functions and other entry points hold their callees already.
                module.link_in(library._get_module_for_linking(), preserve=True)

        # This linkage lets LLVM drop a callee once it is inlined. With "internal" it would also inline every
        # function that has one caller, and the huge result takes twice as long to optimize.
        for function in module.functions:
            if not function.is_declaration and function.name not in exported:
                function.linkage = "linkonce_odr"
        pass_builder = self._codegen._pass_builder()
        pass_builder.getModulePassManager().run(module, pass_builder)
        self._finalize_final_module()


class _LoopCompiler(compiler.Compiler):
    """Numba's pipeline with the libraries above. A callee is a function that has no wrapper for Python."""

    def define_pipelines(self) -> list[Any]:
        """Return Numba's passes without the slow ones for array expressions and closures, which loops do not use."""
        (pipeline,) = super().define_pipelines()
        unused = (NopythonRewrites, InlineClosureLikes)
        pipeline.passes = [(step, name) for step, name in pipeline.passes if step not in unused]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Compile a Python function for the argument types in `self.state`, and return Numba's `CompileResult`."""
        state = self.state
        is_callee = state.flags.no_cpython_wrapper
        library_class = _CalleeLibrary if is_callee else _EntryLibrary
        state.library = library_class(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        state.flags.no_compile = is_callee
        with _garbage_collector_paused():
            result = super().compile_extra(function)
        return _with_placeholder_entry_point(result) if is_callee else result


def _with_placeholder_entry_point(result: Any) -> Any:
    """Give a compiled callee the built-in function by which Numba looks it up. That function is never called."""
    description = result.fndesc
    null_address = 0
    placeholder = _dynfunc.make_function(
        description.lookup_module(), description.qualname, "", null_address, result.environment, ()
    )
    result.target_context.insert_user_function(placeholder, description, [result.library])
    return result._replace(entry_point=placeholder)


@contextmanager
def _garbage_collector_paused() -> Iterator[None]:
    """Pause Python's cycle collector, which would spend a tenth of the time scanning the compiler's live objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _LoopCache(caching.FunctionCache):
    """The compiled versions of one loop."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return a cached version, or None.

        Numba's own method first imports all that it needs to compile, SciPy included, which takes longer than a
        small command's work. Loading needs none of that, since our loops do not use Numba's runtime.
        """
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save a version. A full disk only costs the next run time."""
        with suppress(OSError):
            super().save_overload(signature, compiled)


def replace_cache(dispatcher: Any) -> None:
    """Give a loop the cache above."""
    dispatcher._cache = _LoopCache(dispatcher.py_func)


#: Without Numba's runtime ("_nrt"), passing or slicing an array costs no atomic reference count.
OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "pipeline_class": _LoopCompiler}
CALLEE_OPTIONS = {"no_cpython_wrapper": True}
