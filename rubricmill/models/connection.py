"""The openai client of one address, on one event loop."""

from __future__ import annotations

import asyncio
import re
import ssl
import time
from collections.abc import AsyncGenerator, Mapping
from dataclasses import replace
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from rubricmill.models.calls import Tokens
from rubricmill.models.outcomes import Answered, Failed, decoded, outcome_of

if TYPE_CHECKING:
    import openai

# A short placeholder, such as EMPTY, is no secret, and may well be a word of a reply.
_SHORTEST_SECRET = 12


class Connection:
    def __init__(self, address: str, key: str | None, timeout: float) -> None:
        self.address = address
        self.in_flight = 0
        self.shunned_until = 0.0
        self._key = key
        self._timeout = timeout
        self._life: AsyncGenerator[openai.AsyncOpenAI] | None = None
        self._client: openai.AsyncOpenAI | None = None

    async def client(self) -> openai.AsyncOpenAI:
        if self._client is None:
            self._life = self._lifetime()
            self._client = await anext(self._life)
        return self._client

    async def close(self) -> None:
        if self._life is not None:
            await self._life.aclose()
        self._life = self._client = None

    async def chat(self, body: dict[str, Any], worst: Tokens) -> Answered | Failed:
        self.in_flight += 1
        try:
            response = await self.exchange("/chat/completions", body, worst, self._timeout)
        finally:
            self.in_flight -= 1
        if isinstance(response, Failed):
            return response
        status, headers, received = response
        outcome = outcome_of(status, received, worst)
        return replace(outcome, retry_after=retry_after(headers)) if isinstance(outcome, Failed) else outcome

    async def exchange(
        self, path: str, body: dict[str, Any] | None, worst: Tokens, timeout: float
    ) -> tuple[int, Mapping[str, str], Any] | Failed:
        """POST the body, or GET. The SDK's typed layer is left out: it costs more CPU than all the rest."""
        import httpx2
        import openai

        client = await self.client()
        try:
            async with asyncio.timeout(timeout):
                if body is None:
                    response = await client.get(path, cast_to=httpx2.Response)
                else:
                    response = await client.post(path, cast_to=httpx2.Response, body=body)
        except openai.APIStatusError as error:
            response = error.response
        except TimeoutError:
            return Failed("timeout", f"no reply within {timeout:g} s", worst)
        except _transport_errors() as error:
            return self._broken(error, worst)
        content = self.redacted(response.content, error=response.status_code != 200)
        return response.status_code, response.headers, decoded(content)

    def redacted(self, content: bytes, *, error: bool) -> bytes:
        """Servers quote a key that they refuse."""
        if not self._key:
            return content
        key = self._key.encode()
        if len(key) >= _SHORTEST_SECRET:
            return content.replace(key, b"[key]")
        return re.sub(rb"(?<!\w)%b(?!\w)" % re.escape(key), b"[key]", content) if error else content

    def _broken(self, error: BaseException, worst: Tokens) -> Failed:
        import aiohttp

        causes = [error]
        while causes[-1].__cause__ is not None:
            causes.append(causes[-1].__cause__)
        said = str(causes[-1]) or type(causes[-1]).__name__
        said = self.redacted(said.encode(errors="replace"), error=True).decode()
        if any(isinstance(c, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError) for c in causes):
            self.shunned_until = time.monotonic() + 10
            return Failed("unreachable", f"cannot reach {self.address} ({said})", used=None)
        return Failed("dropped", f"the connection broke ({said})", worst)

    async def _lifetime(self) -> AsyncGenerator[openai.AsyncOpenAI]:
        """A generator, because an event loop closes those as it ends: a trainer need close nothing."""
        import httpx2
        import openai

        parts = urlsplit(self.address)
        azure = parts.query or (parts.hostname or "").endswith(".azure.com")
        # Under the 5 s after which uvicorn, and so vLLM, closes an idle connection.
        limits = httpx2.Limits(max_connections=2**16, keepalive_expiry=4)
        client = openai.AsyncOpenAI(
            base_url=parts._replace(query="").geturl(),
            # Never None: the SDK would send OPENAI_API_KEY to whatever server this is.
            api_key=self._key or "none",
            default_headers={"api-key": self._key} if azure and self._key else None,
            default_query=dict(parse_qsl(parts.query)) or None,
            max_retries=0,
            timeout=httpx2.Timeout(max(self._timeout, 600) + 1, connect=10),
            http_client=openai.DefaultAioHttpClient(limits=limits, verify=_trust(), follow_redirects=False),
        )
        try:
            yield client
        finally:
            await client.close()


@cache
def _trust() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


def _transport_errors() -> tuple[type[Exception], ...]:
    import aiohttp
    import httpx2
    import openai

    return (openai.APIConnectionError, aiohttp.ClientError, httpx2.HTTPError, OSError)


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    try:
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        return None
