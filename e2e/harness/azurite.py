"""Azurite, Microsoft's emulator of Azure Blob, read with Microsoft's SDK. It has no versioning or soft delete."""

import socket
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from typing import Any

from azure.storage.blob import BlobServiceClient, generate_container_sas

from harness import manifests as m
from harness.cli import Segmentry
from harness.clouds import CloudArchive
from harness.server import Server
from harness.settings import HOST, installed

ACCOUNT = "e2eaccount"
KEY = b64encode(b"the account key of the e2e tests").decode()


class Azurite(Server):
    def _command(self) -> list[str]:
        program = installed("azurite/node_modules/.bin/azurite-blob")
        options = ["--silent", "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"]
        return [str(program), *options, "--blobHost", HOST, "--blobPort", str(self.port)]

    def _environment(self) -> dict[str, str]:
        path = str(installed("nodejs/bin"))
        return {"PATH": path, "HOME": str(self.directory), "AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}

    def _ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class AzureArchive(CloudArchive):
    """An archive in a new container."""

    scheme = "az"

    def __init__(self, segmentry: Segmentry, server: Azurite) -> None:
        super().__init__(segmentry, server.port)
        url, login = f"{self.origin}/{ACCOUNT}", {"account_name": ACCOUNT, "account_key": KEY}
        self.container = BlobServiceClient(url, login, use_env_settings=False).create_container(self.name)
        segmentry.environment.update(
            AZURE_STORAGE_ENDPOINT=url, AZURE_STORAGE_ACCOUNT_NAME=ACCOUNT, AZURE_STORAGE_ACCOUNT_KEY=KEY
        )

    def sas(self, permission: str) -> str:
        expiry = datetime.now(UTC) + timedelta(hours=1)
        return generate_container_sas(ACCOUNT, self.name, KEY, permission=permission, expiry=expiry)

    def _storage(self, origin: str, key: str | None, fields: dict[str, Any]) -> m.Manifests:
        place = {"account": ACCOUNT, "container": self.name, "endpoint": f"{origin}/{ACCOUNT}"}
        spec = {**place, "accessKeyFrom": m.secret_ref("cloud", "key"), **fields}
        return [m.secret("cloud", {"key": key or KEY}), m.resource("Storage", "sink", azure=spec)]

    def _write(self, key: str, data: bytes) -> None:
        self.container.upload_blob(key, data, overwrite=True)

    def _read(self, key: str) -> bytes:
        return self.container.download_blob(key).readall()

    def _remove(self, key: str) -> None:
        self.container.delete_blob(key)

    def keys(self, prefix: str = "") -> list[str]:
        return sorted(self.container.list_blob_names(name_starts_with=prefix))

    def _copies(self, prefix: str) -> list[tuple[str, bytes]]:
        blobs = self.container.list_blobs(prefix, include=["snapshots"])
        clients = [(blob.name, self.container.get_blob_client(blob.name, blob.snapshot)) for blob in blobs]
        return [(key, client.download_blob().readall()) for key, client in clients]
