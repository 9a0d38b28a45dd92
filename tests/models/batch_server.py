"""OpenAI's Batch API on loopback. A batch stays in progress until the test ends it."""

import json

from aiohttp import web

from testbed.model_server import ModelServer, batch_result


class BatchServer(ModelServer):
    def __init__(self, answer, **settings):
        super().__init__(answer, **settings)
        self.files = {}
        self.batches = {}
        self.lose_next_response = False

    def routes(self):
        return [
            *super().routes(),
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{id}/content", self._download),
            web.post("/v1/batches", self._create),
            web.get("/v1/batches", self._list_batches),
            web.get("/v1/batches/{id}", self._retrieve),
        ]

    def lines_of(self, batch):
        return [json.loads(line) for line in self.files[batch["input_file_id"]].splitlines()]

    def sizes(self):
        return [len(self.lines_of(batch)) for batch in self.batches.values()]

    def finish(self, *, expire_after=None, refuse=None):
        for batch in self.batches.values():
            if batch["status"] != "in_progress":
                continue
            if refuse:
                batch |= {"status": "failed", "errors": {"data": [{"code": refuse, "message": "Refused."}]}}
                continue
            lines = self.lines_of(batch)
            results = [batch_result(line, self.answer) for line in reversed(lines[:expire_after])]
            errors = [result for result in results if result["response"]["status_code"] != 200]
            batch["output_file_id"] = self._keep_lines(result for result in results if result not in errors)
            for line in lines[len(results) :]:
                expired = {"code": "batch_expired", "message": "The window closed."}
                errors.append({"custom_id": line["custom_id"], "response": None, "error": expired})
            batch["error_file_id"] = self._keep_lines(errors)
            batch["status"] = "completed" if expire_after is None else "expired"

    def _keep_lines(self, lines):
        content = "".join(json.dumps(line) + "\n" for line in lines).encode()
        return self._keep(content) if content else None

    def _keep(self, content):
        name = f"file-{len(self.files)}"
        self.files[name] = content
        return name

    async def _upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch"
        with form["file"].file as file:
            return web.json_response({"id": self._keep(file.read())})

    async def _download(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _create(self, request):
        batch = {"id": f"batch_{len(self.batches)}", "status": "in_progress", **await request.json()}
        self.batches[batch["id"]] = batch
        if self.lose_next_response:
            self.lose_next_response = False
            request.transport.abort()
        return web.json_response(batch)

    async def _list_batches(self, request):
        return web.json_response({"data": list(self.batches.values()), "has_more": False})

    async def _retrieve(self, request):
        return web.json_response(self.batches[request.match_info["id"]])
