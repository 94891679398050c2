"""What a client signs in with: certificates, an OAuth token endpoint and AWS's STS, all local."""

import json
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import boto3
from botocore.config import Config

from harness.certificates import Certificate as Certificate
from harness.certificates import issue as issue
from harness.minio import ACCESS_KEY, REGION, SECRET_KEY, Minio

Form = dict[str, str]


@dataclass(frozen=True)
class Endpoint:
    url: str
    forms: list[Form] = field(default_factory=list)
    """What was posted, each with its Authorization header under that name."""


@contextmanager
def _serve(answer: Callable[[Form], tuple[int, str]]) -> Iterator[Endpoint]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            form["Authorization"] = self.headers.get("Authorization", "")
            endpoint.forms.append(form)
            status, body = answer(form)
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json" if body.startswith("{") else "text/xml")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint = Endpoint(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield endpoint
        finally:
            server.shutdown()


@contextmanager
def token_endpoint(client: str, secret: str) -> Iterator[Endpoint]:
    """OAuth's client credentials grant. Its tokens are unsigned, which Kafka's default validator expects."""

    def answer(form: Form) -> tuple[int, str]:
        basic = form["Authorization"] == "Basic " + b64encode(f"{client}:{secret}".encode()).decode()
        if not basic and (form.get("client_id"), form.get("client_secret")) != (client, secret):
            return 401, json.dumps({"error": "invalid_client"})
        now = int(time.time())
        parts = [{"alg": "none"}, {"sub": client, "iat": now - 5, "exp": now + 3600}]
        token = "".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)
        return 200, json.dumps({"access_token": token, "token_type": "Bearer", "expires_in": 3600})

    with _serve(answer) as endpoint:
        yield endpoint


@contextmanager
def sts(minio: Minio, token: str) -> Iterator[Endpoint]:
    """AssumeRoleWithWebIdentity. It trades `token` for temporary keys, which MinIO takes only with their session."""
    keys = boto3.client(
        "sts",
        endpoint_url=minio.endpoint,
        region_name=REGION,
        aws_access_key_id=ACCESS_KEY,
        aws_secret_access_key=SECRET_KEY,
        config=Config(proxies={}),
    ).assume_role(RoleArn="arn:aws:iam::111122223333:role/any", RoleSessionName="e2e")["Credentials"]
    keys["Expiration"] = keys["Expiration"].strftime("%Y-%m-%dT%H:%M:%SZ")

    def answer(form: Form) -> tuple[int, str]:
        action = "AssumeRoleWithWebIdentity"
        if (form.get("Action"), form.get("WebIdentityToken")) != (action, token):
            return 400, "<ErrorResponse><Error><Code>InvalidIdentityToken</Code></Error></ErrorResponse>"
        body = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        for element in ("Credentials", f"{action}Result", f"{action}Response"):
            body = f"<{element}>{body}</{element}>"
        return 200, body

    with _serve(answer) as endpoint:
        yield endpoint
