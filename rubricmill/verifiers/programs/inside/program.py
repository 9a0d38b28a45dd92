"""From a response's code blocks to the code that runs. Parsing can be made to crash, so it happens here."""

import ast
import re
from types import CodeType

FILE = "<program>"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)


def _parsed(source: str) -> ast.Module | None:
    try:
        compile(source, FILE, "exec")
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def _preamble(source: str) -> ast.Module:
    """A signature with no body is given one."""
    completed = (_parsed(source + ending) for ending in ("", "\n    pass", "\n        pass"))
    return next(filter(None, completed), ast.Module([], []))


def _readings(block: str, preamble: str) -> list[str]:
    """The block as a program of its own, as the rest of the preamble, or as its unindented body."""
    indented = block.lstrip("\r\n")[:1] in (" ", "\t")
    lines = block.split("\n")
    margin = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    alone = "\n".join(line[margin:] for line in lines)
    if not preamble:
        return [block, alone]
    continued = [f"{preamble}\n{block}", preamble + block]
    body = preamble + "".join(f"\n    {line}" for line in lines)
    return [*continued, alone] if indented else [block, *continued, body, f"{preamble}\n    {block}"]


def _defined(tree: ast.Module) -> set[str]:
    return {node.name for node in tree.body if isinstance(node, _DEFINITIONS)}


def _is_constant(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and not any(isinstance(inner, ast.Call) for inner in ast.walk(node))


def steps(blocks: list[str], preamble: str, called: set[str], script: bool = False) -> list[CodeType]:
    """The preamble, the definitions of other blocks, and the last block that solves the task.

    That block defines a name that the tests have `called`.
    Other blocks are drafts, helpers or examples of use, so nothing else of theirs runs.
    """
    trees = [
        tree
        for block in blocks
        if (tree := next(filter(None, map(_parsed, _readings(block, preamble))), None))
    ]
    if not trees:
        raise SyntaxError("the response holds no Python")
    if script:
        solving = [tree for tree in trees if re.search(r"print|write|stdout", ast.unparse(tree))]
        solving = [
            tree for tree in solving if re.search(r"input|stdin|open\(0", ast.unparse(tree))
        ] or solving
    else:
        solving = [tree for tree in trees if _defined(tree) & called] or list(filter(_defined, trees))
    chosen = (solving or trees)[-1]
    kept = _DEFINITIONS if script else _DEFINITIONS + _IMPORTS
    others: list[ast.stmt] = [
        node for tree in trees if tree is not chosen for node in tree.body if isinstance(node, kept)
    ]
    others += [node for tree in trees[: trees.index(chosen)] for node in tree.body if _is_constant(node)]
    if _defined(chosen) & called:
        # What follows the last definition may fill a table, so it runs; or be an example, so it may fail.
        end = max(at for at, node in enumerate(chosen.body, 1) if isinstance(node, _DEFINITIONS))
        if chosen.body[end:]:
            chosen.body[end:] = _attempt(*chosen.body[end:]).body
    modules = [_preamble(preamble), *map(_attempt, others), chosen]
    return [compile(module, FILE, "exec") for module in modules]


def _attempt(*nodes: ast.stmt) -> ast.Module:
    """An example may import what is not there, and that is no fault of the solution."""
    module = ast.parse("try:\n    pass\nexcept Exception:\n    pass")
    if isinstance(module.body[0], ast.Try) and getattr(nodes[0], "module", "") != "__future__":
        module.body[0].body = list(nodes)
    return module


def helpers(preamble: str, entry_point: str | None) -> CodeType:
    """The preamble's finished functions. Tests may call them, and must not get the program's versions."""
    functions: list[ast.stmt] = [
        node
        for node in _preamble(preamble).body[:-1]
        if entry_point
        and isinstance(node, ast.FunctionDef)
        and node.name != entry_point
        and any(isinstance(inner, ast.Return) for inner in ast.walk(node))
    ]
    return compile(ast.Module(functions, []), "<preamble>", "exec")
