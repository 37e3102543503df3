"""Bit operations that LLVM turns into a few instructions and Numba does not offer.

The vectors are portable. Arrays must be contiguous, and nothing checks their bounds.
"""

from collections.abc import Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic
from numba.types import Type

from hardrl.types import Function

# An intrinsic takes the types of its arguments, and returns its signature and what generates its code.
Typed = tuple[Signature, Function]
Values = Sequence[ir.Value]

_WORDS, _BYTES = ir.VectorType(ir.IntType(64), 4), ir.VectorType(ir.IntType(8), 32)


@intrinsic
def popcount(typer: Context, word: Type) -> Typed:
    """The number of set bits of an int64."""
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


def _sign_spreader(lanes: int) -> Function:
    @intrinsic
    def spread(typer: Context, signs: Type, first: Type, positive: Type, negative: Type) -> Typed:
        """signs[first + i] = bit i of positive − bit i of negative, for i < lanes. No bounds check."""

        def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Values) -> None:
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


def _address(
    context: BaseContext, builder: ir.IRBuilder, kind: Type, place: Values, unit: ir.Type
) -> ir.Value:
    """A pointer to the four words at `place`, which is an array and an index in items of `unit`."""
    array, index = place
    data = builder.bitcast(context.make_array(kind)(context, builder, array).data, unit.as_pointer())
    return builder.bitcast(builder.gep(data, [index]), _WORDS.as_pointer())


@intrinsic
def or_four_words(typer: Context, target: Type, to: Type, source: Type, start: Type) -> Typed:
    """target[to : to + 4] |= source[start : start + 4], on int64."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Values) -> None:
        into = _address(context, builder, target, arguments[:2], _WORDS.element)
        bits = _address(context, builder, source, arguments[2:], _WORDS.element)
        builder.store(builder.or_(builder.load(into, align=8), builder.load(bits, align=8)), into, align=8)

    return types.void(target, types.int64, source, types.int64), generate


def _code_spreader(groups: int) -> Function:
    @intrinsic
    def spread(typer: Context, signs: Type, first: Type, codes: Type, byte: Type, shift: Type) -> Typed:
        """signs[first + 32g + j] = (c & 2) − (c & 1), with c = (byte `byte` + j of codes) >> (shift + 2g)."""

        def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Values) -> None:
            shifts = _WORDS(None)
            for lane in range(_WORDS.count):
                shifts = builder.insert_element(shifts, arguments[4], ir.IntType(32)(lane))
            loaded = builder.load(_address(context, builder, codes, arguments[2:4], _BYTES.element), align=1)
            into = _address(context, builder, signs, arguments[:2], _BYTES.element)
            for group in range(groups):
                shifted = builder.lshr(loaded, builder.add(shifts, _WORDS([2 * group] * _WORDS.count)))
                two, one = (
                    builder.and_(builder.bitcast(shifted, _BYTES), _BYTES([bit] * 32)) for bit in (2, 1)
                )
                target = builder.gep(into, [ir.IntType(64)(group)])
                builder.store(builder.bitcast(builder.sub(two, one), _WORDS), target, align=1)

        return types.void(signs, types.int64, codes, types.int64, types.int64), generate

    return spread


spread_32_codes, spread_64_codes, spread_128_codes = map(_code_spreader, (1, 2, 4))
