"""Find what a notebook's cell reads and sets, from its source."""

import ast
from contextlib import suppress
from functools import cache

from ifonly.runs.hashing import parse_code
from ifonly.runs.notebooks import (
    Parameters,
    read_literal,
)


@cache
def _parse_statements(source: str) -> list[ast.stmt]:
    tree = parse_code(source)
    return tree.body if tree else []


def read_literals(source: str) -> Parameters:
    """Return the values that the cell's statements of the form `name = literal` set."""
    values: Parameters = {}
    for statement in _parse_statements(source):
        with suppress(ValueError, TypeError):
            values.update([read_literal(statement)])
    return values


def read_settings(source: str) -> Parameters:
    """Return the values that a cell sets, if it has only statements of the form `name = literal`."""
    with suppress(ValueError, TypeError):
        return dict(map(read_literal, _parse_statements(source)))
    return {}


def _find_names(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {
        name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, context)
    }


def find_variables_set(source: str) -> set[str]:
    names = set()
    for statement in _parse_statements(source):
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names.add(statement.name)
        else:
            names |= _find_names(statement, ast.Store)
    return names


def find_variables_updated(source: str) -> set[str]:
    """Return the variables that a cell computes from their own earlier values, as in `rows = rows[:100]`."""
    names = set()
    for statement in _parse_statements(source):
        if isinstance(statement, ast.AugAssign):
            names |= _find_names(statement, ast.Store)
        elif isinstance(statement, ast.Assign):
            names |= _find_names(statement, ast.Store) & _find_names(statement, ast.Load)
    return names


def find_names_used(source: str, definitions: dict[str, set[str]]) -> set[str]:
    """Return the names that a cell reads, itself or through a function or a class.

    `definitions` has the names that each function and class reads. This adds those of the cell to it.
    """
    used: set[str] = set()
    for statement in _parse_statements(source):
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            arguments = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
            definitions[statement.name] = _find_names(statement, ast.Load) - arguments
        else:
            used |= _find_names(statement, ast.Load)
    while more := {name for caller in used for name in definitions.get(caller, ())} - used:
        used |= more
    return used
