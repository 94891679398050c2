"""A real MinIO server. It honours conditional writes; unlike S3, it accepts If-Match on a missing key."""

from http.client import HTTPConnection
from pathlib import Path

import boto3
from botocore.config import Config

from harness.bucket import Bucket
from harness.server import Server, unique
from harness.settings import HOST, installed

ACCESS_KEY = "e2e-access-key"
SECRET_KEY = "e2e-secret-key"
REGION = "us-east-1"


class Minio(Server):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.endpoint = f"http://{HOST}:{self.port}"
        self.client = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            config=Config(s3={"addressing_style": "path"}, proxies={}),
        )

    def _command(self) -> list[str]:
        program = installed("minio/bin/minio")
        return [str(program), "server", "--quiet", "--address", f"{HOST}:{self.port}", str(self.directory / "data")]

    def _environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.directory),
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }

    def _ready(self) -> bool:
        connection = HTTPConnection(HOST, self.port, timeout=5)
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()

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
