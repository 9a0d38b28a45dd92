"""`rubricmill ui`: the real web server and daemon, and a real browser."""

import json
import re
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

import polars as pl
import pytest

from testbed.browser import browser_page
from testbed.builds import served_by, write_recipe, write_rows
from testbed.hub_server import TOKEN, HubServer
from testbed.pools import questions, sums
from testbed.ports import free_port

pytestmark = pytest.mark.integration


def eventually(condition):
    for _ in range(300):
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(1)
    raise AssertionError("it never happened")


def ask(url, query):
    body, headers = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(f"{url}/graphql", body, headers)) as reply:
        return json.load(reply)["data"]


def ended_runs(url, count):
    runs = ask(url, "{ runsOrError { ... on Runs { results { status tags { key } } } } }")["runsOrError"][
        "results"
    ]
    ended = [run for run in runs if run["status"] in ("SUCCESS", "FAILURE")]
    assert all(run["status"] == "SUCCESS" for run in ended)
    return ended if len(ended) >= count else None


def stale_assets(url):
    nodes = ask(url, "{ assetNodes { assetKey { path } staleStatus } }")["assetNodes"]
    return {node["assetKey"]["path"][0] for node in nodes if node["staleStatus"] == "STALE"}


@contextmanager
def ui(recipe):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([sys.executable, "-m", "rubricmill", "ui", recipe, "--port", str(port)]) as process:
        try:
            eventually(lambda: ask(url, "{ assetNodes { id } }")["assetNodes"])
            yield url
        finally:
            process.terminate()
    assert process.returncode == 0


def test_assets_materialize_from_the_browser_and_go_stale_on_an_edit(tmp_path, server):
    markup = {"prompt": "How would you explain <img src=x onerror=alert(1)> and **this** to a child?"}
    recipe = write_recipe(tmp_path, [*sums(4), *sums(1), *questions(1), markup], models=served_by(server))
    with ui(recipe) as url, browser_page() as page:
        page.goto(f"{url}/assets/raw_prompts")
        page.get_by_role("button", name=re.compile("Materialize$")).click()
        eventually(lambda: ended_runs(url, 1))
        assert server.requests == []

        page.goto(f"{url}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        eventually(lambda: ended_runs(url, 2))
        assert (tmp_path / "build" / "dataset" / "manifest.json").exists()

        page.goto(f"{url}/assets/unique_prompts")
        page.get_by_text("dropped: duplicate").wait_for()
        page.get_by_text(markup["prompt"]).wait_for()

        assert stale_assets(url) == set()
        write_recipe(tmp_path, models=served_by(server), difficulty={"keep": [0.2, 0.8]})
        stale = eventually(lambda: stale_assets(url))
        assert "difficulty" in stale
        assert stale <= {"difficulty", "shards", "report"}


def test_a_tight_budget_is_spent_in_runs_that_the_sensor_starts(tmp_path, server):
    keys = {"models": served_by(server), "difficulty": {"keep": [0.3, 0.7]}, "budget": {"calls": 60}}
    with ui(write_recipe(tmp_path, sums(30), **keys)) as url, browser_page() as page:
        page.goto(f"{url}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        eventually((tmp_path / "build" / "report.html").exists)
        followers = eventually(lambda: ended_runs(url, 2))
    assert any({"key": "dagster/sensor_name"} in run["tags"] for run in followers)
    assert 52 < len(server.requests) <= 60
    assert (tmp_path / "build" / "dataset" / "manifest.json").exists()


def test_the_daemon_builds_and_publishes_on_schedule_and_pays_only_for_new_rows(
    tmp_path, server, monkeypatch
):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("HF_HUB_DISABLE_XET", "1")
    with HubServer() as hub:
        recipe = write_recipe(
            tmp_path,
            sums(10),
            models=served_by(server),
            difficulty={"keep": [0, 1]},
            publish={"repo": "me/set", "endpoint": hub.url},
            schedule={"cron": "* * * * *", "publish": True},
        )
        with ui(recipe) as url:
            eventually(lambda: ended_runs(url, 1))
            paid, commits = len(server.requests), len(hub.repos["me/set"].commits)
            write_rows(tmp_path / "prompts.jsonl", sums(13))
            runs = eventually(lambda: len(hub.repos["me/set"].commits) > commits and ended_runs(url, 2))
    assert all({"key": "dagster/schedule_name"} in run["tags"] for run in runs)
    asked = {request["messages"][-1]["content"].partition("\n")[0] for request in server.requests[paid:]}
    assert asked == {row["prompt"] for row in sums(3, start=10)}
    assert pl.read_parquet(tmp_path / "build" / "dataset" / "data").height == 13
    assert len(hub.repos["me/set"].commits) == commits + 1
