"""Reduce Python code to what can change a result: no messages, docstrings, annotations or layout."""

import ast
from collections.abc import Callable
from contextlib import suppress

_MESSAGE_CALLS = ("print", "warn", "warnings.warn", "logging.info", "logging.warning")
# Functions and methods that only look at their arguments. Any other call in a message may do real work.
_HARMLESS = frozenset(
    {
        *("abs", "describe", "float", "format", "int", "join", "len", "list", "max", "mean", "min"),
        *("repr", "round", "score", "shown", "sorted", "str", "sum"),
    }
)


def parsed(source: str) -> ast.Module:
    """Parse a module or a cell. The code under a magic such as %%time follows as statements of its own."""
    with suppress(SyntaxError):
        return ast.parse(source)
    from IPython.core.inputtransformer2 import TransformerManager  # only a cell with magics needs it

    try:
        tree = ast.parse(TransformerManager().transform_cell(source))
    except SyntaxError:
        return ast.Module([ast.Expr(ast.List([ast.Constant(source)]))], [])
    for node in list(ast.walk(tree)):
        match node:
            case ast.Call(
                func=ast.Attribute(attr="run_cell_magic" | "run_line_magic"),
                args=[*_, ast.Constant(value=str(code))],
            ):
                with suppress(SyntaxError):
                    tree.body += ast.parse(code).body
    return tree


def dotted(node: ast.AST) -> str:
    """Spell out a name such as `loop.train`. Any other expression gives an empty text."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def references(tree: ast.AST) -> set[str]:
    """Collect the dotted names that `tree` reads, each at its full length."""
    found, pending = set(), [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            continue
        if name := dotted(node):
            found.add(name)
        else:
            pending.extend(ast.iter_child_nodes(node))
    return found


def names_read(tree: ast.AST) -> set[str]:
    return {word for name in references(tree) for word in name.split(".")}


class WithoutFStrings(ast.NodeTransformer):
    """Versions of Python quote an f-string differently, so it becomes a list of its parts."""

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        parts = [part for part in node.values if getattr(part, "value", None) != ""]
        return ast.List([ast.Constant("f"), *map(self.visit, parts)])

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        parts = [node.value, ast.Constant(node.conversion), node.format_spec or ast.Constant(None)]
        return ast.List([self.visit(part) for part in parts])


class Reducer(WithoutFStrings):
    """This removes what decides nothing. `is_plumbing` knows further calls whose statements can go.

    A notebook may do real work inside a message, as in `print(model.fit())`. The package never does.
    """

    def __init__(self, is_plumbing: Callable[[str], bool], is_notebook: bool) -> None:
        self._is_plumbing, self._is_notebook = is_plumbing, is_notebook

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        match node.value:
            case ast.Constant():
                return []
            case ast.Call(func=function) if dotted(function) in _MESSAGE_CALLS:
                return _work_below(node.value) if self._is_notebook else []
            case ast.Call(func=function) if self._is_plumbing(dotted(function)):
                return []
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise(node.exc.func if isinstance(node.exc, ast.Call) else node.exc, None)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_error = dotted(node.func).endswith("Error")  # one that is made here and raised elsewhere
        return ast.Call(node.func, [], []) if is_error else self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Assert(self.visit(node.test), None)

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        test = ast.unparse(node.test)
        if test.endswith("TYPE_CHECKING") or (test == "__name__ == '__main__'" and not self._is_notebook):
            node.body = []
        self.generic_visit(node)
        return node if node.body or node.orelse else _work_in(node.test)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        if node.name not in names_read(node):
            node.name = None
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg, None)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        if node.value is None:
            return None
        return ast.Assign([node.target], self.visit(node.value), lineno=node.lineno)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        # An annotation is what makes a field. pydantic also converts the field's value to that type.
        is_typed = any(dotted(base).endswith("BaseModel") for base in node.bases)
        fields = [
            field.annotation if is_typed else field.target
            for field in node.body
            if isinstance(field, ast.AnnAssign)
        ]
        self.generic_visit(node)
        node.body.append(ast.Expr(ast.List(list(fields))))
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        read_before = names_read(node)
        node.returns = None
        self.generic_visit(node)
        if not any(isinstance(part, ast.Global | ast.Nonlocal) for part in ast.walk(node)):
            while only_in_messages := read_before - (read := names_read(node)):
                _drop_assignments(node, only_in_messages)
                read_before = read
        return node


def _drop_assignments(function: ast.FunctionDef, names: set[str]) -> None:
    for node in ast.walk(function):
        block = getattr(node, "body", None)
        if not isinstance(block, list) or isinstance(node, ast.ClassDef):
            continue
        kept: list[ast.stmt] = []
        for statement in block:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if name in names:
                    kept += [] if isinstance(block[-1], ast.Raise) else _work_in(value)
                case _:
                    kept.append(statement)
        block[:] = kept


def _work_in(value: ast.expr) -> list[ast.stmt]:
    """Keep, as statements, the parts of an unused value whose computing may change something."""
    if not any(map(_may_work, ast.walk(value))):
        return []
    is_text = isinstance(value, ast.List | ast.BinOp | ast.Call | ast.Attribute) and not _may_work(value)
    return _work_below(value) if is_text else [ast.Expr(value)]


def _work_below(node: ast.expr) -> list[ast.stmt]:
    parts = [part.value if isinstance(part, ast.keyword) else part for part in ast.iter_child_nodes(node)]
    return [statement for part in parts if isinstance(part, ast.expr) for statement in _work_in(part)]


def _may_work(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "attr", dotted(node.func)) not in _HARMLESS
    return isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await)
