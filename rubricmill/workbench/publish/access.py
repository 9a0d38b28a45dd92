"""Whether a publish would be allowed, found out without changing anything."""

from collections.abc import Iterable
from typing import Any

from rubricmill.core.errors import InputError
from rubricmill.recipe import Recipe
from rubricmill.recipe.export import Publish
from rubricmill.workbench.publish.hub import Hub


def check_access(recipe: Recipe) -> str:
    """Say what the token may do. Raise if there is none, or the repository is not writable or too public."""
    hub = Hub(allowed_settings(recipe))
    return f"The token may {'create' if checked_visibility(hub) is None else 'write to'} {hub.url}."


def allowed_settings(recipe: Recipe, built_from: Iterable[dict[str, Any]] = ()) -> Publish:
    """`built_from` are the manifest's sources: one that has left the recipe may still be in the shards."""
    if recipe.publish is None:
        raise InputError("The recipe names no repository. Add `publish: {repo: OWNER/NAME}` to it.")
    restricted = {source.name for source in recipe.sources if not source.redistributable}
    restricted |= {source["name"] for source in built_from if not source["redistributable"]}
    if restricted and not recipe.publish.private:
        raise InputError(
            f"{recipe.publish.repo} would be public, and these sources are not redistributable: "
            f"{', '.join(sorted(restricted))}. Set `publish.private: true`, or build without them."
        )
    return recipe.publish


def checked_visibility(hub: Hub) -> bool | None:
    """Whether the repository is private; None where it is yet to be made."""
    settings, account = hub.settings, hub.account()
    private = hub.is_private()
    if private is None:
        if not _may_create(account, settings.repo.split("/")[0]):
            raise InputError(
                f"The token in {settings.token_env} (of {account.get('name')}) neither sees {settings.repo} "
                "nor may create it. Use a token with write access, or another `publish.repo`."
            )
        return None
    hub.check_write()
    if settings.private and not private:
        raise InputError(
            f"{settings.repo} is public, and the recipe publishes privately. "
            "Make it private on the Hub, or set `publish.private: false`."
        )
    return private


def _may_create(account: dict[str, Any], owner: str) -> bool:
    token = account.get("auth", {}).get("accessToken", {})
    writable = [org["name"] for org in account.get("orgs", []) if org.get("roleInOrg") != "read"]
    owners = {name.lower() for name in (account.get("name", ""), *writable)}
    scopes = token.get("fineGrained", {}).get("scoped")
    if scopes is not None:
        owners = {
            scope.get("entity", {}).get("name", "").lower()
            for scope in scopes
            if "repo.write" in scope.get("permissions", [])
        }
    return token.get("role") != "read" and owner.lower() in owners
