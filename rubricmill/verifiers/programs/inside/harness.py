"""Sets the limits, then runs a program on its input or against its asserts."""

import _thread
import ast
import builtins
import json
import os
import re
import resource
import site
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rubricmill.verifiers.programs.inside import cheats, program
else:
    import cheats
    import program

_STACK_BYTES = 64 << 20
_MOST_THREADS = 64


def _limit(job: dict[str, Any]) -> None:
    for kind, most in [
        (resource.RLIMIT_CPU, job["seconds"]),
        (resource.RLIMIT_AS, job["memory"]),
        (resource.RLIMIT_FSIZE, job["output"]),
        (resource.RLIMIT_NOFILE, 64),
        (resource.RLIMIT_CORE, 0),
    ]:
        hard = resource.getrlimit(kind)[1]
        allowed = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(kind, (allowed, allowed))
    start = _thread.start_new_thread

    def start_if_room(*arguments: Any) -> int:
        if _thread._count() >= _MOST_THREADS:
            raise RuntimeError("can't start new thread")
        return start(*arguments)

    # The hard bound on threads is the address space, of which each takes a stack.
    vars(_thread)["start_new_thread"] = start_if_room


def _module(name: str) -> dict[str, Any]:
    sys.modules[name] = types.ModuleType(name)
    return vars(sys.modules[name])


def _run_uncalled(tree: ast.Module, names: dict[str, Any], entry_point: str | None) -> None:
    """Tests that are only defined would pass anything: HumanEval's `check`, pytest's and unittest's."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for node in tree.body:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            continue
        defined = names[node.name]
        if hasattr(defined, "assertEqual"):
            import unittest

            unittest.defaultTestLoader.loadTestsFromTestCase(defined).debug()
        elif node.name in used:
            continue
        elif isinstance(node, ast.AsyncFunctionDef) and node.name.startswith("test"):
            import asyncio

            asyncio.run(defined())
        elif node.name == "check":
            defined(*([eval(entry_point, names)] if entry_point and defined.__code__.co_argcount else []))
        elif node.name.startswith("test") or (node.name == "main" and len(tree.body) == 1):
            defined()
        elif node.name.startswith("Test"):
            for method in (name for name in dir(defined) if name.startswith("test")):
                getattr(defined(), method)()


def _called(trees: list[ast.Module | None], entry_point: str | None) -> set[str]:
    """The names that the tests expect the program to define."""
    if entry_point:
        return {re.split(r"\W", entry_point)[0]}
    nodes = [node for tree in trees if tree for node in ast.walk(tree)]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    return {node.id for node in nodes if isinstance(node, ast.Name)} - own


def _run_asserts(job: dict[str, Any], write: Callable[[str], object]) -> None:
    # All that the verdict rests on is prepared before the program can change the modules that prepare it.
    trees = [cheats.guarded(source) for source in job["asserts"]]
    compiled = [compile(tree, "<tests>", "exec") if tree else None for tree in trees]
    original, run, honest = dict(vars(builtins)), exec, cheats.honest
    steps = program.steps(job["blocks"], job["preamble"], _called(trees, job["entry_point"]))
    helpers = program.helpers(job["preamble"], job["entry_point"])
    solution = _module("solution")
    for step in steps:
        run(step, solution)
    vars(builtins).update(original)
    if job["entry_point"]:
        for name in (original.keys() & solution.keys()) - {job["entry_point"], "__name__"}:
            solution = {**solution, name: original[name]}
    names = {**solution, "__builtins__": original, cheats.GUARD: honest}
    run(helpers, names)
    for tree, test, token in zip(trees, compiled, job["tokens"], strict=True):
        if tree is None or test is None:
            continue
        try:
            run(test, names)
            _run_uncalled(tree, names, job["entry_point"])
        except Exception:
            continue
        write(token)


def main(request: int, report: int) -> None:
    with os.fdopen(request, "r+", encoding="utf-8") as file:
        job = json.load(file)
        file.seek(0)
        file.truncate()
        file.write("ready\n")
    _limit(job)
    site.setquit()
    sys.setrecursionlimit(10_000)
    sys.argv = ["solution.py"]
    main_module = _module("__main__")
    for name in ("cheats", "program"):
        del sys.modules[name]
    if "asserts" not in job:
        for step in program.steps(job["blocks"], job["preamble"], set(), script=True):
            exec(step, main_module)
        return

    def test(
        write: Callable[[int, bytes], int] = os.write, leave: Callable[[int], object] = os._exit
    ) -> None:
        try:
            _run_asserts(job, lambda token: write(report, token.encode()))
        finally:
            leave(0)

    cheats.forbid_introspection()
    _thread.stack_size(_STACK_BYTES)
    _thread.start_new_thread(test, ())
    forever = _thread.allocate_lock()
    forever.acquire()
    forever.acquire()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
