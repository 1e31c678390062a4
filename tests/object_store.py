"""moto's S3 on loopback, behind a proxy that records requests and can make them fail."""

import json
import threading
from urllib.parse import quote

from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.models import s3_backends
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

SECRET = "a-secret-for-no-ones-eyes"


class QuietHandler(WSGIRequestHandler):
    def log(self, *arguments):
        pass


class ObjectStore:
    """`meddle(request, response)` may return another response."""

    def __init__(self):
        self.moto = create_backend_app("s3")
        self.lock = threading.RLock()  # moto's objects are files with one offset
        self.server = make_server("127.0.0.1", 0, self.serve, True, request_handler=QuietHandler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.reset()
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()

    def reset(self):
        """Leaves one empty bucket, "logs"."""
        with self.lock:
            s3_backends.reset()
            self.ask("PUT", "")
        self.requests = []
        self.meddle = lambda request, response: None

    def environment(self):
        """With these, a client asks no other host for a region or for credentials."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "STORAGE_EMULATOR_HOST": self.url,
            "no_proxy": "*",
        }

    def ask(self, method, key, content=b""):
        headers = {"Authorization": "AWS testing:", "x-amz-acl": "public-read"}
        with self.lock:
            response = self.moto.test_client().open(
                quote(f"/logs/{key}"),
                method=method,
                data=content,
                headers=headers,
                content_type="application/octet-stream",
            )
        assert response.status_code < 300, response.text

    def put(self, key, content):
        self.ask("PUT", key, content)

    def ranges(self, key):
        """What was asked for of an object, as (start, stop)."""
        asked = [r.range for r in self.requests if r.path == f"/logs/{key}" and r.method == "GET"]
        return sorted(each.ranges[0] for each in asked)

    def serve(self, environ, start_response):
        request = Request(environ, populate_request=False, shallow=True)
        with self.lock:
            self.requests.append(request)
            response = Response.from_app(self.moto, environ, buffered=True)
            if "Last-Modified" in response.headers:  # as if all were written within one second
                response.last_modified = 1_700_000_000
            response = self.meddle(request, response) or response
        return response(environ, start_response)


def dropped(response):
    """The connection closes halfway through the body."""
    return Response([response.data[: len(response.data) // 2]], response.status, response.headers)


def refusal(status, code, message=""):
    return Response(f"<Error><Code>{code}</Code><Message>{message}</Message></Error>", status)


def as_gcs(objects):
    """A `meddle` that mocks GCS's JSON API. `objects` has each content by its name."""

    def describe(name):
        times = {"generation": 1, "updated": "2024-01-01T00:00:00Z"}
        return {"bucket": "logs", "name": name, "size": len(objects[name]), **times}

    def answer(request, _):
        name = request.path.partition("/o/")[2]
        if name and name not in objects:
            return Response(json.dumps({"error": {"code": 404}}), 404)
        if request.args.get("alt") == "media":
            content = objects[name]
            return Response(content).make_conditional(request, True, len(content))
        if name:
            return Response(json.dumps(describe(name)))
        prefix = request.args.get("prefix", "")
        return Response(
            json.dumps({"items": [describe(n) for n in objects if n.startswith(prefix)]})
        )

    return answer
