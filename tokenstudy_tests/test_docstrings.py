import ast
import importlib
import inspect
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "tokenstudy"


def undocumented(node, path=()):
    if ast.get_docstring(node) is None:
        yield path
    for inner in node.body if isinstance(node, ast.Module | ast.ClassDef) else ():
        if isinstance(inner, ast.FunctionDef | ast.ClassDef) and not inner.name.startswith("_"):
            yield from undocumented(inner, (*path, inner.name))


def inherits_one(file, path):
    module = importlib.import_module(".".join(file.relative_to(SOURCE.parent).with_suffix("").parts))
    return inspect.getdoc(getattr(getattr(module, path[0]), path[1]))


def test_every_public_definition_has_a_docstring_of_its_own_or_of_the_method_that_it_overrides():
    assert list(undocumented(ast.parse('"""M."""\nclass A:\n  def b(): ...\n  def _c(): ...'))) == [("A",), ("A", "b")]
    found = ((file, path) for file in SOURCE.rglob("*.py") for path in undocumented(ast.parse(file.read_bytes())))
    assert [(file.name, path) for file, path in found if not (len(path) == 2 and inherits_one(file, path))] == []
