"""Hash the code that decides a notebook's predictions: its cells, and what they reach of the package."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ifonly import places
from ifonly.files import digest
from ifonly.runs.notebooks import Notebook
from ifonly.runs.syntax import Reducer, names_read, parsed, references

# A statement that only calls into one of these modules does not count either.
_PLUMBING = ("ifonly.resuming", "ifonly.models.checkpoints", "ifonly.models.memory")
_PLUMBING_METHODS = {"TrainingState": ("save", "restore")}
# These draw, report, or find and move files. The data and the downloads have hashes of their own.
_BYSTANDERS = (
    *("ifonly.errors", "ifonly.files", "ifonly.moved", "ifonly.places", "ifonly.progress", "ifonly.runs"),
    *("ifonly.task.dataset", "ifonly.models.spacy_model", "ifonly.inference.backbones"),
    *("ifonly.show.plots", "ifonly.show.display", *_PLUMBING),
)
# The parameters cell counts through its values, so a default that a run overrides is free to change.
BYSTANDER_TAGS = frozenset({"setup", "parameters", "display"})

Imports = dict[str, set[str]]  # for each name that an import binds, the dotted paths that it may stand for


@dataclass(frozen=True)
class Code:
    hash: str
    uses_spacy: bool


@dataclass(frozen=True, eq=False)
class _Statement:
    """One statement at the top of a module or a cell, such as a whole function."""

    module: "_Module"
    tree: ast.stmt

    @cached_property
    def hash(self) -> str:
        return digest(ast.unparse(self.tree))

    @cached_property
    def references(self) -> set[str]:
        return references(self.tree)


class _Module:
    """`by_name` holds a module's definitions. `always` holds what counts whenever any of them does."""

    def __init__(self, tree: ast.Module, imports: Imports, path: Path | None = None) -> None:
        self.imports, self.path = imports, path
        self.by_name: dict[str, list[_Statement]] = defaultdict(list)
        self.always: list[_Statement] = []
        read_before = names_read(tree)
        Reducer(self._is_plumbing, is_notebook=path is None).visit(tree)
        _drop_methods(tree, read_before)
        for node in tree.body:
            if path is None:
                self.always.append(_Statement(self, node))
            elif not isinstance(node, ast.Import | ast.ImportFrom):
                self._file(_Statement(self, node), read_before)

    def _file(self, statement: _Statement, read: set[str]) -> None:
        node = statement.tree
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            self.by_name[node.name].append(statement)
            return
        parts = list(ast.walk(node))
        names = {part.id for part in parts if isinstance(part, ast.Name) and type(part.ctx) is ast.Store}
        for name in names:
            self.by_name[name].append(statement)
        # A constant counts through its readers. One that this module never reads may be a switch.
        is_constant = isinstance(node, ast.Assign) and all(
            isinstance(target, ast.Name | ast.Tuple) for target in node.targets
        )
        if not (is_constant and any(name in read or name.startswith("__") for name in names)):
            self.always.append(statement)

    def _is_plumbing(self, name: str) -> bool:
        is_imported = name.partition(".")[0] in self.imports
        return is_imported and all(_is_under(path, _PLUMBING) for path in self.paths_of(name))

    def paths_of(self, name: str) -> list[str]:
        """Give the full paths of a dotted name that starts with something imported."""
        first, dot, rest = name.partition(".")
        paths = [f"{imported}{dot}{rest}" for imported in self.imports.get(first, ())]
        paths += [f"{module}.{name}" for module in self.imports.get("*", ()) if _is_under(module, ["ifonly"])]
        return [str(path) for path in paths]


def code_of(notebook: Notebook) -> Code:
    deciding = tuple(cell.source for cell in notebook.code if not cell.tags & BYSTANDER_TAGS)
    cells = _cells(deciding, tuple(cell.source for cell in notebook.code))
    package, pending = _Package(), list(cells.always)
    # Each statement counts with what its names stand for, but not with where that lies: code may move.
    hashes: dict[_Statement, str] = {}
    while pending:
        if (statement := pending.pop()) in hashes:
            continue
        found = {name: list(package.behind(name, statement.module)) for name in statement.references}
        meanings = {
            name: sorted(part if isinstance(part, str) else part.hash for part in parts)
            for name, parts in found.items()
        }
        hashes[statement] = digest([statement.hash, meanings, _tables_named_by(statement)])
        reached = [part for parts in found.values() for part in parts if isinstance(part, _Statement)]
        pending += reached + [
            other for part in reached for other in part.module.always if other not in hashes
        ]
    in_order = [hashes[statement] for statement in cells.always]
    return Code(
        digest([in_order, sorted(hashes.values())]), "ifonly.models.spacy_model" in package.bystanders
    )


class _Package:
    """This finds names in ifonly's source as it is on disk, without importing it."""

    def __init__(self) -> None:
        self.bystanders: set[str] = set()  # those that were reached
        self._modules: dict[str, _Module | None] = {}

    def behind(self, name: str, module: _Module) -> Iterator[_Statement | str]:
        """Yield the statements that define a name which `module` reads, or its path in another library."""
        yield from module.by_name.get(name.partition(".")[0], ())
        for path in module.paths_of(name):
            if not _is_under(path, ["ifonly"]):
                yield path
            elif bystanders := [other for other in _BYSTANDERS if _is_under(path, [other])]:
                self.bystanders.update(bystanders)
            else:
                yield from self._at(path)

    def _at(self, path: str) -> Iterator[_Statement | str]:
        words = path.split(".")
        for length in range(len(words), 0, -1):
            if module := self._module(".".join(words[:length])):
                if words[length:]:
                    yield from self.behind(".".join(words[length:]), module)
                else:  # the module itself is passed around, so any of it may be used
                    yield from (statement for group in module.by_name.values() for statement in group)
                return

    def _module(self, name: str) -> _Module | None:
        if name not in self._modules:
            place = places.PACKAGE.joinpath(*name.split(".")[1:])
            path = place / "__init__.py" if (place / "__init__.py").is_file() else place.with_suffix(".py")
            # On a disk that ignores case, the class `Gate` would be taken for the module `gate`.
            is_module = name.islower() and path.is_file()
            self._modules[name] = _read(path, path.read_text(encoding="utf-8")) if is_module else None
        return self._modules[name]


@cache
def _read(path: Path, source: str) -> _Module:
    tree = parsed(source)
    imports = _imports([tree])
    return _Module(_WithoutOurImports().visit(tree), imports, path)


@cache
def _cells(deciding: tuple[str, ...], every: tuple[str, ...]) -> _Module:
    tree = ast.Module([statement for source in deciding for statement in parsed(source).body], [])
    return _Module(_WithoutOurImports().visit(tree), _imports(map(parsed, every)))


def _imports(trees: Iterable[ast.AST]) -> Imports:
    imports: Imports = defaultdict(set)
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                imports[alias.asname or top].add(alias.name if alias.asname else top)
        elif isinstance(node, ast.ImportFrom) and node.module:
            for alias in node.names:
                path = node.module if alias.name == "*" else f"{node.module}.{alias.name}"
                imports[alias.asname or alias.name].add(path)
    return imports


class _WithoutOurImports(ast.NodeTransformer):
    """An import from ifonly counts through the use of its names. That of a library may act by itself."""

    def visit_Import(self, node: ast.Import) -> ast.AST | None:
        return None if all(_is_under(alias.name, ["ifonly"]) for alias in node.names) else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if _is_under(node.module or "", ["ifonly"]) else node


def _drop_methods(tree: ast.Module, read_before: set[str]) -> None:
    """Remove the methods that keep checkpoints, and then the private ones that only dropped code called."""
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    for owner in classes:
        _remove(owner, _PLUMBING_METHODS.get(owner.name, ()))
    unread = {name for name in read_before - names_read(tree) if name.startswith("_") and name[-1] != "_"}
    if unread:
        unread -= {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for owner in classes:
        _remove(owner, unread)


def _remove(owner: ast.ClassDef, methods: Iterable[str]) -> None:
    owner.body = [node for node in owner.body if getattr(node, "name", None) not in set(methods)]


def _tables_named_by(statement: _Statement) -> list[str]:
    """Read the CSV files of a folder beside the module that a constant names, such as the prose's labels."""
    if statement.module.path is None or not isinstance(statement.tree, ast.Assign):
        return []
    texts = [node.value for node in ast.walk(statement.tree) if isinstance(node, ast.Constant)]
    folders = [
        statement.module.path.parent / text for text in texts if isinstance(text, str) and text.isidentifier()
    ]
    return [table.read_text(encoding="utf-8") for folder in folders for table in sorted(folder.glob("*.csv"))]


def _is_under(path: str, parents: Iterable[str]) -> bool:
    return any(path == parent or path.startswith(f"{parent}.") for parent in parents)
