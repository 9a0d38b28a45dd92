"""Dagster's web server and daemon for one recipe, reloaded when the recipe or a template is edited."""

import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import yaml

from pipelines.commands.terminal import say
from pipelines.factory import definitions_for
from pipelines.instance import dagster_home
from rubricmill.core.errors import InputError
from rubricmill.core.files import write_text
from rubricmill.core.project import project_root
from rubricmill.recipe.loading import load_recipe

HOST = "127.0.0.1"


def serve(recipe_file: Path, port: int) -> int:
    recipe_file = recipe_file.resolve()
    # Here a bad recipe gets one message; in the code server it would get a traceback.
    definitions_for(recipe_file)
    _require_free(port)
    home = dagster_home(load_recipe(recipe_file))
    location = {
        "module_name": "pipelines.definitions",
        "location_name": "rubricmill",
        "working_directory": str(project_root()),
    }
    write_text(home / "workspace.yaml", yaml.safe_dump({"load_from": [{"python_module": location}]}))
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "RUBRICMILL_RECIPE": str(recipe_file),
        "PYTHONWARNINGS": "ignore",
    }
    command = [sys.executable, "-m", "dagster", "dev", "--workspace", str(home / "workspace.yaml")]
    command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    say(f"Dagster is starting at http://{HOST}:{port}/asset-groups (Ctrl-C stops it).", "bold")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A session of its own, so that it gets one interrupt from here and not a second from the terminal.
    with subprocess.Popen(command, env=environment, cwd=home, start_new_session=True) as server:
        try:
            signal.signal(signal.SIGHUP, signal.default_int_handler)
            return _reload_on_edits(server, recipe_file, port)
        except KeyboardInterrupt:
            return 0
        finally:
            server.terminate()
            server.wait()


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error.strerror}. Choose another with --port.") from None


def _reload_on_edits(server: "subprocess.Popen[bytes]", recipe_file: Path, port: int) -> int:
    loaded = _edit_times(recipe_file)
    while True:
        with suppress(subprocess.TimeoutExpired):
            return 1 if server.wait(timeout=2) else 0
        now = _edit_times(recipe_file)
        if now != loaded and _reload(port):
            say("The recipe or a template has changed, and was loaded again.")
            loaded = now


def _edit_times(recipe_file: Path) -> list[int]:
    files = [recipe_file, *(project_root() / "prompts").glob("*.jinja")]
    with suppress(InputError):
        recipe = load_recipe(recipe_file)
        files += map(recipe.path, recipe.templates.values())
    return [file.stat().st_mtime_ns for file in files if file.exists()]


def _reload(port: int) -> bool:
    query = 'mutation { reloadRepositoryLocation(repositoryLocationName: "rubricmill") { __typename } }'
    request = urllib.request.Request(
        f"http://{HOST}:{port}/graphql",
        json.dumps({"query": query}).encode(),
        {"Content-Type": "application/json"},
    )
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120).close()
    except OSError:
        return False
    return True
