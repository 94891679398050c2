"""A client for the operator's HTTP routes, and ServiceAccount tokens to call them with."""

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from email.message import Message
from http.client import HTTPConnection
from typing import Any, Self
from urllib.parse import urlencode

from harness.cli import Json
from harness.cluster import Cluster, Namespace
from harness.server import unique
from harness.settings import HOST

PORT = 9000
READ = ("get", "list")


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Message
    text: str

    def json(self) -> Any:
        """The body of a success."""
        assert self.status == 200, f"{self.status}: {self.text}"
        return json.loads(self.text)

    def error(self, status: int) -> str:
        """Checks that this is a refusal with `status`, in Pinot's shape. Returns its sentence."""
        assert self.status == status, f"{self.status}, not {status}: {self.text[:2000]}"
        body = json.loads(self.text)
        assert body.keys() == {"code", "error"}, body
        assert body["code"] == status, body
        return str(body["error"])


@dataclass(frozen=True)
class Api:
    address: str
    token: str | None = None

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def using(self, token: str | None) -> Self:
        return replace(self, token=token)

    def request(self, method: str, path: str, /, **query: str) -> Answer:
        headers = {} if self.token is None else {"Authorization": f"Bearer {self.token}"}
        with closing(HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, f"{path}?{urlencode(query)}" if query else path, headers=headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())

    def get(self, path: str, /, **query: str) -> Answer:
        return self.request("GET", path, **query)

    def schedule(self, **query: str) -> Answer:
        return self.request("POST", "/tasks/schedule", **query)


@contextmanager
def reach(pod: Json, port: int = PORT) -> Iterator[Api]:
    """By the pod's own address where the tests run on its node, and elsewhere through a port-forward."""
    if pod["status"]["hostIP"] == HOST:
        yield Api(f"{pod['status']['podIP']}:{port}")
        return
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    args = ["kubectl", "--namespace", namespace, "port-forward", "--address=127.0.0.1", f"pod/{name}", f":{port}"]
    with subprocess.Popen(args, stdout=subprocess.PIPE, text=True) as forward:
        try:
            assert forward.stdout
            listening = re.search(r"127\.0\.0\.1:\d+", forward.stdout.readline())
            assert listening, f"kubectl could not forward to {name}"
            yield Api(listening[0])
        finally:
            forward.kill()


@contextmanager
def operator_api(cluster: Cluster) -> Iterator[Api]:
    """One replica, with no token yet."""
    with reach(cluster.replicas()[0]) as api:
        yield api


def rule(verbs: Sequence[str], resources: Sequence[str] = ("*",), names: Sequence[str] = ()) -> Json:
    """An RBAC rule on Segmentry's kinds, such as rule(["patch"], ["segmentpurgetasks"], ["purge"])."""
    return {"apiGroups": ["segmentry.io"], "verbs": [*verbs], "resources": [*resources], "resourceNames": [*names]}


def token(namespace: Namespace, *rules: Json, also_in: Sequence[Namespace] = (), everywhere: bool = False) -> str:
    """A token of a new ServiceAccount that has `rules` in `namespace` and `also_in`, or in the whole cluster."""
    name, group = unique("caller"), "rbac.authorization.k8s.io"
    kind, metadata = "Role", dict[str, Any](name=name)
    if everywhere:
        uid = namespace.get(f"namespace/{namespace.name}")["metadata"]["uid"]
        owner = {"apiVersion": "v1", "kind": "Namespace", "name": namespace.name, "uid": uid}
        kind, metadata = "ClusterRole", {**metadata, "ownerReferences": [owner]}
    role = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": metadata, "rules": list(rules)}
    binding = {
        "apiVersion": f"{group}/v1",
        "kind": f"{kind}Binding",
        "metadata": metadata,
        "roleRef": {"apiGroup": group, "kind": kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace.name}],
    }
    for other in also_in:
        other.apply([role, binding])
    namespace.apply([role, binding, {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}])
    return namespace.kubectl("create", "token", name).ok().stdout.strip()
