"""Loops compiled for this processor with llvmlite, the layer under numba.

numba itself takes longer to start than a small annotation may, and seconds more on its first run. A loop that is
written here compiles in a few milliseconds and needs no cache.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from itertools import count
from threading import Lock
from typing import Any

import numpy as np
from llvmlite import ir

FLOAT, INDEX, INTEGER = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_TYPES = {"float32": FLOAT, "int32": INDEX, "int64": INTEGER, "uint16": ir.IntType(16)}
_lock, _numbers, _compiled = Lock(), count(), dict[tuple, Callable]()

Value = Any  # of LLVM


class Code(ir.IRBuilder):
    """LLVM's instructions, with arrays and loops. All whole numbers have 64 bits, once loaded."""

    def get(self, array: Value, place: Value, lanes: int = 0) -> Value:
        """``array[place]``, or a vector of that many `lanes` from there on."""
        value = self.load(self._address(array, place, lanes), align=4)
        if isinstance(value.type, ir.IntType):
            return self.sext(value, INTEGER) if value.type == INDEX else self.zext(value, INTEGER)
        return value

    def put(self, array: Value, place: Value, value: Value) -> None:
        """``array[place] = value``, for a number or a vector."""
        value = self.trunc(value, INDEX) if array.type.pointee == INDEX else value
        self.store(value, self._address(array, place, getattr(value.type, "count", 0)), align=4)

    def repeat(self, number: Value, lanes: int) -> Value:
        """A vector with the same float in each lane."""
        first = self.insert_element(zeros(lanes), number, INDEX(0))
        return self.shuffle_vector(first, first, ir.VectorType(INDEX, lanes)(None))

    def loop(self, goes_on: Callable[..., Value], step: Callable[..., Any], *state: Value) -> list[Value]:
        """``while goes_on(*state): state = step(*state)``, and the last state."""
        before, (test, body, after) = self.block, (self.append_basic_block() for _ in range(3))
        self.branch(test)
        self.position_at_end(test)
        current = [self.phi(value.type) for value in state]
        self.cbranch(goes_on(*current), body, after)
        self.position_at_end(body)
        for variable, first, following in zip(current, state, step(*current), strict=True):
            variable.add_incoming(first, before)
            variable.add_incoming(following, self.block)
        self.branch(test)
        self.position_at_end(after)
        return current

    def count(self, start: Value, stop: Value, step: Callable[..., Any], *state: Value) -> list[Value]:
        """``for i in range(start, stop): state = step(i, *state)``, and the last state."""

        def advance(i: Value, *state: Value) -> list[Value]:
            return [self.next(i), *(step(i, *state) or ())]

        return self.loop(lambda i, *_: self.icmp_signed("<", i, stop), advance, start, *state)[1:]

    def span(self, indptr: Value, row: Value) -> tuple[Value, Value]:
        """Where a sparse row's entries start and stop."""
        return self.get(indptr, row), self.get(indptr, self.next(row))

    def next(self, number: Value) -> Value:
        """One more."""
        return self.add(number, INTEGER(1))

    def at_most(self, number: Value, limit: Value) -> Value:
        """The smaller of the two, where a negative number counts as huge."""
        return self.select(self.icmp_unsigned("<", number, limit), number, limit)

    def _address(self, array: Value, place: Value, lanes: int) -> Value:
        address = self.gep(array, [place])
        return self.bitcast(address, ir.VectorType(FLOAT, lanes).as_pointer()) if lanes else address


def zeros(lanes: int) -> Value:
    """A vector of floats."""
    return ir.VectorType(FLOAT, lanes)(None)


def run(write: Callable[..., None], *arguments: Any, **constants: Any) -> None:
    """Run, without the GIL, the code of ``write(code, *arguments, **constants)`` on contiguous arrays and integers."""
    kinds = tuple(given.dtype if isinstance(given, np.ndarray) else None for given in arguments)
    key = write, kinds, *constants.items()
    with _lock:
        if key not in _compiled:
            _compiled[key] = _compile(write, kinds, constants)
    assert all(given.flags.c_contiguous for given in arguments if isinstance(given, np.ndarray))
    _compiled[key](*(given.ctypes.data if isinstance(given, np.ndarray) else given for given in arguments))


def _compile(write: Callable[..., None], kinds: tuple, constants: dict[str, Any]) -> Callable:
    module, types = ir.Module(), [INTEGER if kind is None else _TYPES[kind.name].as_pointer() for kind in kinds]
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), types), f"cellconform_{next(_numbers)}")
    code = Code(function.append_basic_block())
    write(code, *function.args, **constants)
    code.ret_void()
    signature = ctypes.CFUNCTYPE(None, *(ctypes.c_int64 if kind is None else ctypes.c_void_p for kind in kinds))
    return signature(_linker()(str(module), function.name))


@cache
def _linker() -> Callable[[str, str], int]:
    """From a module's text and a function's name to the address of its machine code, which is kept for good."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on some systems, and then keeps to what all processors of the kind have
        features = ""
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        features=features, jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)

    def link(text: str, name: str) -> int:
        engine.add_module(binding.parse_assembly(text))
        engine.finalize_object()
        return engine.get_function_address(name)

    return link
