"""LLVM's hint that memory will soon be read, which Numba does not offer."""

from collections.abc import Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from hardrl.types import Function

_READ, _USED_ONCE, _DATA = map(ir.IntType(32), (0, 0, 1))


@intrinsic
def prefetch(typer: Context, array: types.Type, index: types.Type) -> tuple[Signature, Function]:
    """Start to load `array[index]` for one use, so that it evicts little. An index past the end is safe."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: Sequence[ir.Value]
    ) -> None:
        item = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        arguments = builder.bitcast(item, ir.IntType(8).as_pointer()), _READ, _USED_ONCE, _DATA
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [arguments[0].type], kind), arguments)

    return types.void(array, types.uint64), generate
