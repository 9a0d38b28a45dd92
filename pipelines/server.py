"""Dagster's web server and daemon for one recipe, with the review page beside them."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import yaml

from pipelines.commands.terminal import say
from pipelines.factory import definitions_for
from pipelines.instance import dagster_home
from pipelines.reloading import LOCATION, reload, settings_stamp
from rubricmill.core.errors import InputError
from rubricmill.core.files import write_text
from rubricmill.core.project import project_root
from rubricmill.recipe.loading import load_recipe, recipe_file_at
from rubricmill.workbench.review import reviewing

HOST = "127.0.0.1"
# Every group would otherwise open as an empty box. `inputs` stays closed, since it leads to all the assets.
_GRAPH = "/asset-groups?expanded=global@global:prompts,global@global:rewards,global@global:dataset"


def serve(recipe_file: Path, port: int, review_port: int | None) -> int:
    recipe_file = recipe_file_at(recipe_file).resolve()
    # Here a bad recipe gets one message, and no server is started for it.
    definitions_for(recipe_file)
    if fault := _fault_of(port):
        raise InputError(f"Cannot use port {port}: {fault}. Choose another with --port.")
    if review_port is None:
        review_port = 0 if _fault_of(port + 1) else port + 1
    elif fault := _fault_of(review_port):
        raise InputError(f"Cannot use port {review_port}: {fault}. Choose another with --review-port.")
    home, address = dagster_home(load_recipe(recipe_file)), f"http://{HOST}:{port}"
    location = {
        "module_name": "pipelines.served",
        "location_name": LOCATION,
        "working_directory": str(project_root()),
    }
    write_text(home / "workspace.yaml", yaml.safe_dump({"load_from": [{"python_module": location}]}))
    command = [sys.executable, "-m", "dagster", "dev", "--workspace", str(home / "workspace.yaml")]
    command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with reviewing(recipe_file, review_port) as review:
        environment = os.environ | {
            "DAGSTER_HOME": str(home),
            "RUBRICMILL_RECIPE": str(recipe_file),
            "RUBRICMILL_REVIEW_URL": review,
            "PYTHONWARNINGS": "ignore",
        }
        say("Dagster is starting, which takes a few seconds. Ctrl-C stops it.", "bold")
        say(f"Assets: {address}{_GRAPH}\nReview: {review}\nReport: {review}/report")
        # A session of its own, so that it gets one interrupt from here and not a second from the terminal.
        with subprocess.Popen(command, env=environment, cwd=home, start_new_session=True) as server:
            try:
                signal.signal(signal.SIGHUP, signal.default_int_handler)
                return _reload_on_edits(server, recipe_file, address)
            except KeyboardInterrupt:
                return 0
            finally:
                server.terminate()
                server.wait()


def _fault_of(port: int) -> str | None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        return getattr(error, "strerror", str(error))
    return None


def _reload_on_edits(server: "subprocess.Popen[bytes]", recipe_file: Path, address: str) -> int:
    loaded = settings_stamp(recipe_file)
    while True:
        with suppress(subprocess.TimeoutExpired):
            return 1 if server.wait(timeout=2) else 0
        if (now := settings_stamp(recipe_file)) != loaded and reload(address):
            loaded = now
            try:
                definitions_for(recipe_file)
                say("The recipe or a file that it names has changed, and was loaded again.")
            except InputError as error:
                say(f"Error: {error}\nNothing is built, also on schedule, until you mend it.", "red")
