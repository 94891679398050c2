"""A real MinIO server. It honours conditional writes; unlike S3, it accepts If-Match on a missing key."""

import json
import secrets
import shutil
import ssl
import subprocess
from base64 import b64encode
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

from harness.bucket import Bucket
from harness.certificates import issue
from harness.server import Server, unique
from harness.settings import HOST, installed

ACCESS_KEY = "e2e-access-key"
SECRET_KEY = "e2e-secret-key"
REGION = "us-east-1"


class Minio(Server):
    """With `tls`, `authority` is the certificate of its private CA. `kms_key` names its one key for SSE-KMS."""

    def __init__(self, directory: Path, *, tls: bool = False, kms_key: str | None = None) -> None:
        super().__init__(directory)
        self.endpoint = f"{'https' if tls else 'http'}://{HOST}:{self.port}"
        self.authority: Path | None = None
        self._kms = {}
        if kms_key:
            self._kms["MINIO_KMS_SECRET_KEY"] = f"{kms_key}:{b64encode(secrets.token_bytes(32)).decode()}"
        if tls:
            authority = issue(directory, "authority")
            own = issue(directory, "minio", authority)
            self.authority = authority.pem
            certs = directory / ".minio/certs"
            certs.mkdir(parents=True)
            shutil.copy(own.pem, certs / "public.crt")
            shutil.copy(own.key, certs / "private.key")
        self.client = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            verify=str(self.authority) if tls else None,
            config=Config(s3={"addressing_style": "path"}, proxies={}),
        )

    def _command(self) -> list[str]:
        program = installed("minio/bin/minio")
        options = ["--address", f"{HOST}:{self.port}", "--certs-dir", str(self.directory / ".minio/certs")]
        return [str(program), "server", "--quiet", *options, str(self.directory / "data")]

    def _environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.directory),
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            **self._kms,
        }

    def _ready(self) -> bool:
        connection = HTTPConnection(HOST, self.port, timeout=5)
        if self.authority:
            context = ssl.create_default_context(cafile=self.authority)
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # It would demand key usages.
            connection = HTTPSConnection(HOST, self.port, timeout=5, context=context)
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()

    def create_user(self, policy: dict[str, Any]) -> tuple[str, str]:
        """Returns the access key and the secret key of a new user, who may do only what this IAM policy allows."""
        name, secret = unique("user"), secrets.token_hex(16)
        document = self.directory / f"{name}.json"
        document.write_text(json.dumps(policy))
        self.mc("admin", "user", "add", "store", name, secret)
        self.mc("admin", "policy", "create", "store", name, str(document))
        self.mc("admin", "policy", "attach", "store", name, "--user", name)
        return name, secret

    def mc(self, *args: str, timeout: float = 60) -> None:
        """Runs MinIO's own client, which knows this server as `store`."""
        environment = {
            "HOME": str(self.directory),
            "MC_HOST_store": self.endpoint.replace("://", f"://{ACCESS_KEY}:{SECRET_KEY}@"),
            "SSL_CERT_FILE": str(self.authority or ""),
        }
        command = [str(installed("mc/bin/mc")), "--config-dir", str(self.directory / "mc"), *args]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)
        assert done.returncode == 0, done.stdout + done.stderr

    def create_bucket(self, *, versioned: bool = False, object_lock: bool = False, retention_days: int = 0) -> Bucket:
        """Object Lock implies versioning. `retention_days` implies Object Lock, and locks every new version."""
        name = unique("bucket")
        self.client.create_bucket(Bucket=name, ObjectLockEnabledForBucket=object_lock or retention_days > 0)
        if versioned:
            self.client.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
        if retention_days:
            self.client.put_object_lock_configuration(
                Bucket=name,
                ObjectLockConfiguration={
                    "ObjectLockEnabled": "Enabled",
                    "Rule": {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": retention_days}},
                },
            )
        return Bucket(self.client, name, self.endpoint)
