"""Builds types and attributes from the rules of grammar/attributes.lark."""

from __future__ import annotations

from collections import Counter
from typing import Any

from lark import Token, v_args

from halflow_parser import limits
from halflow_parser.ir import affine, attributes, notes, types
from halflow_parser.ir.attributes import Attribute
from halflow_parser.ir.types import Type
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.literals import dense_mistake, number_mistake
from halflow_parser.syntax.grammars import Builder, make_token, start_of
from halflow_parser.syntax.scanner import ParseError

_Variables = tuple[list[Token], list[Token]]
_Unbound = int | Token | tuple[str, "_Unbound", "_Unbound"]


def _error(token: Token, message: str) -> ParseError:
    return ParseError(message, start_of(token), start_of(token) + max(len(token), 1))


def _check_literal(token: Token, mistake: str | None) -> None:
    if mistake:
        raise ParseError(mistake, start_of(token), start_of(token) + len(token), notes.LITERAL)


def _sizes(shape: Token) -> list[str]:
    return "".join(shape.split()).split("x")[:-1]


def _ranked(shape: Token) -> types.Shape:
    sizes = _sizes(shape)
    if not all(size == "?" or size.isdigit() for size in sizes):
        raise _error(shape, "a size is a number or `?`")
    return tuple(None if size == "?" else scanner.to_integer(size, start_of(shape)) for size in sizes)


def _bind(expression: _Unbound, scope: dict[str, affine.AffineExpr], depth: int = 0) -> affine.AffineExpr:
    if isinstance(expression, int):
        return expression
    if isinstance(expression, Token):
        if expression not in scope:
            raise _error(expression, f"`{expression}` is not a dimension or symbol of this map")
        return scope[expression]
    if depth > limits.AFFINE_DEPTH:
        raise ParseError(f"an affine expression may be {limits.AFFINE_DEPTH} operators deep", 0, kind=notes.LIMIT)
    operator, left, right = expression
    bound = affine.Binary(operator, _bind(left, scope, depth + 1), _bind(right, scope, depth + 1))
    if operator != "+" and _has_dimension(bound.right) and (operator != "*" or _has_dimension(bound.left)):
        raise scanner.certain(ParseError(f"`{operator}` is affine only with a number or a symbol", 0))
    return bound


def _has_dimension(expression: affine.AffineExpr) -> bool:
    if isinstance(expression, affine.Binary):
        return _has_dimension(expression.right) or _has_dimension(expression.left)
    return isinstance(expression, affine.Dim)


def _scope(variables: _Variables) -> dict[str, affine.AffineExpr]:
    dims, symbols = variables
    scope: dict[str, affine.AffineExpr] = {str(name): affine.Dim(n) for n, name in enumerate(dims)}
    scope.update((str(name), affine.Symbol(n)) for n, name in enumerate(symbols))
    return scope


@v_args(inline=True)
class AttributeBuilder(Builder):
    def built(self, token: Token) -> Any:
        return token.value

    def type_list(self, *items: Type) -> tuple[Type, ...]:
        return items

    one_type = type_list

    def function_type(self, inputs: tuple[Type, ...], results: tuple[Type, ...]) -> Type:
        return types.FunctionType(inputs, results)

    def complex_type(self, part: Type) -> Type:
        return types.ComplexType(part)

    def tensor_type(self, shape: Token, element: Type, encoding: Attribute | None) -> Type:
        if isinstance(element, types.TensorType | types.MemRefType):
            raise _error(shape, f"a tensor cannot hold {element}")
        if _sizes(shape) == ["*"]:
            return types.UnrankedType("tensor", element)
        return types.TensorType(_ranked(shape), element, encoding)

    def memref_type(self, shape: Token, element: Type, *extras: Attribute) -> Type:
        layout, space = [*extras, None, None][:2]
        if space is None and not isinstance(layout, attributes.StridedLayout | affine.AffineMap):
            layout, space = None, layout
        if space == attributes.IntegerAttr(0):
            space = None
        if _sizes(shape) == ["*"]:
            return types.UnrankedType("memref", element, space)
        sizes = _ranked(shape)
        if isinstance(layout, attributes.StridedLayout) and len(layout.strides) != len(sizes):
            raise _error(shape, f"a memref of rank {len(sizes)} needs as many strides, not {len(layout.strides)}")
        return types.MemRefType(
            sizes, element, None if layout == affine.AffineMap.identity(len(sizes)) else layout, space
        )

    def vector_type(self, shape: Token, element: Type) -> Type:
        sizes = _sizes(shape)
        if "?" in sizes or "*" in sizes:
            raise _error(shape, "a vector's sizes must be numbers")
        scalable = tuple(dim for dim, size in enumerate(sizes) if size.startswith("["))
        numbers = tuple(scanner.to_integer(size.strip("[]"), start_of(shape)) for size in sizes)
        if 0 in numbers:
            raise _error(shape, "a vector's sizes must be positive")
        if isinstance(element, types.ShapedType | types.ComplexType):
            raise _error(shape, f"a vector cannot hold {element}")
        return types.VectorType(numbers, element, scalable)

    def dispatch_tensor_type(self, word: Token, bound: Type) -> Type:
        access = word if word in ("readwrite", "writeonly") else "readonly"  # as IREE reads any other word
        if isinstance(bound, types.TensorType):
            return types.DispatchTensorType(bound.shape, bound.element, str(access), bound.encoding)
        return bound if bound == types.UNKNOWN else types.DispatchTensorType((), bound, str(access))

    def integer(self, token: Token) -> int:
        return scanner.to_integer(token, start_of(token))

    def negative(self, token: Token) -> Token:
        return make_token(token.type, f"-{token}", start_of(token) - 1)

    def integer_attribute(self, token: Token, type_: Type | None) -> Attribute:
        _check_literal(token, number_mistake(token, type_ or types.UNKNOWN))
        value = self.integer(token)
        return attributes.IntegerAttr(value, type_ or types.I64)

    def float_attribute(self, token: Token, type_: Type | None) -> Attribute:
        _check_literal(token, number_mistake(token, type_ or types.UNKNOWN))
        return attributes.FloatAttr(float(token), type_ or types.F64)

    def string_attribute(self, token: Token, _type: Type | None) -> Attribute:
        return attributes.StringAttr(token.value)

    def dialect_attribute(self, token: Token, type_: Type | None) -> Attribute:
        return attributes.DialectAttr(token.value.name, token.value.parameters, type_)

    def dense_attribute(self, token: Token, type_: Type) -> Attribute:
        _check_literal(token, dense_mistake(token.value, type_))
        return attributes.DenseAttr(token.value, type_)

    def resource_attribute(self, token: Token, type_: Type) -> Attribute:
        return attributes.ResourceAttr(token.value.strip('"'), type_)

    def symbol_attribute(self, token: Token) -> Attribute:
        return attributes.SymbolRef(scanner.symbol_path(token))

    def keyword(self, *names: Token) -> Attribute:
        return attributes.Keyword("|".join(names))

    def dynamic_size(self) -> Attribute:
        return attributes.Keyword("?")

    def type_attribute(self, type_: Type) -> Attribute:
        return attributes.TypeAttr(type_)

    def array(self, *items: Attribute) -> Attribute:
        return attributes.ArrayAttr(items)

    def dense_array(self, element: Type, *items: Attribute) -> Attribute:
        if isinstance(element, types.FloatType) and any(
            isinstance(it, attributes.IntegerAttr) and abs(it.value) < 256 for it in items
        ):
            raise ParseError(f"the numbers of an array of {element} need a decimal point", 0, kind=notes.LITERAL)
        return attributes.ArrayAttr(items)

    def dictionary(self, *entries: tuple[str | Attribute, Attribute]) -> Attribute:
        if twice := [
            key for key, times in Counter(key for key, _ in entries if isinstance(key, str)).items() if times > 1
        ]:
            raise scanner.certain(ParseError(f"`{twice[0]}` stands twice in this dictionary", 0))
        return attributes.DictAttr(entries)

    def entry(self, key: str | Attribute, value: Attribute | None) -> tuple[str | Attribute, Attribute]:
        return key, value or attributes.UNIT

    def key(self, token: Token) -> Any:
        return str(token) if token.type in ("NAME", "SCALAR_TYPE") or token[0].isalpha() else token.value

    def parameters(self, *items: tuple[str | None, Attribute]) -> tuple[tuple[str | None, Attribute], ...]:
        return items

    def parameter(self, name: Token, value: Attribute) -> tuple[str, Attribute]:
        return str(name), value

    def positional(self, value: Attribute) -> tuple[None, Attribute]:
        return None, value

    def strides(self, *sizes: int | None) -> tuple[int | None, ...]:
        return sizes

    def dynamic(self) -> None:
        return None

    def strided_layout(self, strides: tuple[int | None, ...], label: Token | None, offset: int | None) -> Attribute:
        if label not in (None, "offset"):
            raise _error(label, f"expected `offset`, found `{label}`")
        return attributes.StridedLayout(strides, 0 if label is None else offset)

    def names(self, *names: Token) -> list[Token]:
        return list(names)

    def variables(self, dims: list[Token], symbols: list[Token] | None) -> _Variables:
        return dims, symbols or []

    def add(self, left: _Unbound, right: _Unbound) -> _Unbound:
        return "+", left, right

    def subtract(self, left: _Unbound, right: _Unbound) -> _Unbound:
        return "+", left, self.negate(right)

    def multiply(self, left: _Unbound, operator: Token, right: _Unbound) -> _Unbound:
        return str(operator), left, right

    def negate(self, operand: _Unbound) -> _Unbound:
        return -operand if isinstance(operand, int) else ("*", operand, -1)

    def constraint(self, left: _Unbound, comparison: Token, right: _Unbound) -> tuple[_Unbound, str]:
        if comparison == "<=":
            left, right = right, left
        return left if right == 0 else self.subtract(left, right), "==" if comparison == "==" else ">="

    def affine_map(self, variables: _Variables, *results: _Unbound) -> Attribute:
        scope = _scope(variables)
        return affine.AffineMap(len(variables[0]), len(variables[1]), tuple(_bind(item, scope) for item in results))

    def affine_set(self, variables: _Variables, *constraints: tuple[_Unbound, str]) -> Attribute:
        scope = _scope(variables)
        bound = tuple((_bind(expression, scope), comparison) for expression, comparison in constraints)
        return affine.AffineSet(len(variables[0]), len(variables[1]), bound)
