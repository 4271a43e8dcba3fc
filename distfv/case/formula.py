"""Formulas of position. They are parsed and evaluated here, never executed."""

import ast
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from distfv.errors import InputError

MAX_LENGTH = 10_000

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_LOGIC: dict[type, Callable[..., Any]] = {
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
}
_OF_ONE = ("abs", "sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "floor")
_OF_SEVERAL = {"min": np.minimum, "max": np.maximum, "hypot": np.hypot}
_HINTS = {ast.BitXor: "write ** for a power", ast.BoolOp: "write & and | for `and` and `or`"}


def evaluate(text: str, coordinates: Mapping[str, Any]) -> Any:
    """The formula's value, which may be infinite or NaN."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula may have at most {MAX_LENGTH} characters")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval")
        with np.errstate(all="ignore"):
            return _number(tree.body, {**coordinates, "pi": np.pi})
    except (SyntaxError, ValueError, OverflowError) as error:
        raise InputError(f"cannot read the formula {text!r:.80}: {error.args[0]}") from error
    except (RecursionError, MemoryError) as error:
        raise InputError("the formula is nested too deeply") from error


def _number(node: ast.expr, names: Mapping[str, Any]) -> Any:
    return np.asarray(_value(node, names), np.float64)


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=name):
            if name not in names:
                raise ValueError(f"{name!r} is not one of {', '.join(names)}")
            return names[name]
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC | _LOGIC:
            return _operate(op, [left, right], names)
        case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC | _LOGIC:
            return _operate(op, [operand], names)
        case ast.Compare(left, ops, rights) if all(type(op) in _ARITHMETIC for op in ops):
            terms = [_number(term, names) for term in (left, *rights)]
            tests = (_ARITHMETIC[type(op)](*terms[k : k + 2]) for k, op in enumerate(ops))
            return reduce(np.logical_and, tests)
        case ast.Call(ast.Name(id=name), arguments, []):
            return _call(name, [_number(argument, names) for argument in arguments])
    hint = _HINTS.get(type(getattr(node, "op", None))) or _HINTS.get(type(node))
    raise ValueError(hint or f"{ast.unparse(node)!r:.60} is not arithmetic")


def _operate(op: ast.AST, operands: list[ast.expr], names: Mapping[str, Any]) -> Any:
    if type(op) in _ARITHMETIC:
        return _ARITHMETIC[type(op)](*(_number(operand, names) for operand in operands))
    tests = [np.asarray(_value(operand, names)) for operand in operands]
    if any(test.dtype != bool for test in tests):
        raise ValueError("&, | and ~ join comparisons in brackets, as in (x > 0) & (y > 0)")
    return _LOGIC[type(op)](*tests)


def _call(name: str, arguments: list[Any]) -> Any:
    if name in _OF_ONE and len(arguments) == 1:
        return getattr(np, name)(*arguments)
    if name in _OF_SEVERAL and len(arguments) > 1:
        return reduce(_OF_SEVERAL[name], arguments)
    if name == "where" and len(arguments) == 3:
        return np.where(*arguments)
    known = (*_OF_ONE, *_OF_SEVERAL, "where")
    if name in known:
        raise ValueError(f"{name} cannot take {len(arguments)} arguments")
    raise ValueError(f"{name!r} is not one of the functions {', '.join(known)}")
