"""The public interface as lines of text: names with their signatures, flags, parameters and run names.

To record a release, run `python tests/helpers/interface.py > tests/released/interface.txt` on its commit.
"""

import ast
import dataclasses
import importlib
import inspect

import typer

from ifonly import cli, places
from ifonly.runs.notebooks import read_notebook
from ifonly.runs.profiles import load_profile


def parameters_of(thing):
    """List the parameters of a callable, with `*` before keyword-only ones and `=` for defaults."""
    is_own_class = inspect.isclass(thing) and (dataclasses.is_dataclass(thing) or "__init__" in vars(thing))
    if not (is_own_class or inspect.isfunction(thing) or inspect.ismethod(thing)):
        return []
    written = []
    for parameter in inspect.signature(thing).parameters.values():
        star = "*" if parameter.kind is parameter.KEYWORD_ONLY else ""
        is_literal = isinstance(parameter.default, bool | int | float | str | None)
        default = f"={parameter.default!r}" if is_literal else "=..."
        written.append(star + parameter.name + ("" if parameter.default is parameter.empty else default))
    return written


def resolve(path):
    """Import "module:name" or "module:Class.member". A dataclass's field has no value, and gives None."""
    module, _, name = path.partition(":")
    found = importlib.import_module(module)
    for part in name.split("."):
        found = None if part in getattr(found, "__dataclass_fields__", ()) else getattr(found, part)
    return found


def setting_lines():
    for name, command in typer.main.get_command(cli.app).commands.items():
        for option in command.params:
            yield from (
                f"flag {name} {flag}" for flag in (*option.opts, *option.secondary_opts) if "-" in flag
            )
    for path in sorted(places.notebooks_dir().glob("*.ipynb")):
        yield from (f"parameter {path.stem} {name}" for name in read_notebook(path).defaults)
    for path in sorted(places.notebooks_dir().glob("profiles/*.toml")):
        yield from (f"run {path.stem} {run.name}" for run in load_profile(path.stem).runs)


def release_lines():
    for path in sorted(places.PACKAGE.rglob("[!_]*.py")):
        module = ".".join(path.relative_to(places.PACKAGE.parent).with_suffix("").parts)
        for name in _public_names(ast.parse(path.read_text(encoding="utf-8")).body):
            yield "\t".join([f"name {module}:{name}", *parameters_of(resolve(f"{module}:{name}"))])
    yield from setting_lines()


def _public_names(statements, inside_class=False):
    for statement in statements:
        match statement:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names = [name]
            case ast.Assign(targets=targets):
                names = [node.id for node in ast.walk(targets[0]) if isinstance(node, ast.Name)]
            case ast.AnnAssign(target=ast.Name(id=name)) if statement.value or not inside_class:
                names = [name]
            case ast.ImportFrom(names=aliases):  # `import a as a` offers the name on purpose
                names = [alias.name for alias in aliases if alias.asname == alias.name]
            case _:
                names = []
        for name in names:
            if not name.startswith("_") or name == "__call__":
                yield name
                if isinstance(statement, ast.ClassDef):
                    yield from (f"{name}.{member}" for member in _public_names(statement.body, True))


if __name__ == "__main__":
    print(*release_lines(), sep="\n")
