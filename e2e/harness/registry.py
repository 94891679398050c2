"""A real schema registry: Apicurio Registry, in memory, through its Confluent-compatible API."""

from http.client import HTTPConnection
from pathlib import Path

from confluent_kafka.schema_registry import SchemaRegistryClient

from harness.server import Server
from harness.settings import HOST, installed

API = "/apis/ccompat/v6"


class Registry(Server):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.url = f"http://{HOST}:{self.port}{API}"

    def client(self) -> SchemaRegistryClient:
        return SchemaRegistryClient({"url": self.url, "timeout": 60})

    def _command(self) -> list[str]:
        [runner] = installed("registry").glob("*-runner.jar")
        listen = [f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={self.port}"]
        return ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", *listen, "-jar", str(runner)]

    def _ready(self) -> bool:
        connection = HTTPConnection(HOST, self.port, timeout=30)
        try:
            connection.request("GET", f"{API}/subjects")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()
