"""Bit operations that LLVM turns into a few instructions and Numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """The number of set bits of an int64."""
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


def _sign_spreader(lanes: int) -> Any:
    @intrinsic
    def spread(typing_context: Any, signs: Any, first: Any, positive: Any, negative: Any) -> Any:
        """signs[first + i] = bit i of positive − bit i of negative, for i < lanes. No bounds check."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            array, offset, *words = arguments
            vector, mask = ir.VectorType(ir.IntType(8), lanes), ir.VectorType(ir.IntType(1), lanes)
            plus, minus = (
                builder.sext(builder.bitcast(builder.trunc(word, ir.IntType(lanes)), mask), vector)
                for word in words
            )
            data = context.make_array(signs)(context, builder, array).data
            target = builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())
            builder.store(builder.sub(minus, plus), target, align=1)  # A set bit extends to −1.

        return types.void(signs, types.int64, types.int64, types.int64), generate

    return spread


spread_64_signs, spread_16_signs = _sign_spreader(64), _sign_spreader(16)
