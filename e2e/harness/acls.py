"""A broker with Kafka's authorizer, and users who sign in with SASL PLAIN."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from harness import manifests as m
from harness.kafka import Kafka
from harness.waiting import eventually

_PASSWORD = "password-of-the-test"
_USERS = 64
_OPERATIONS = {operation.name.replace("_", ""): operation for operation in AclOperation}
_RESOURCES = {
    "topic": ResourceType.TOPIC,
    "group": ResourceType.GROUP,
    "transactional id": ResourceType.TRANSACTIONAL_ID,
}


@dataclass(frozen=True)
class Acl:
    operation: str
    """As Kafka's documentation spells it, such as DescribeConfigs."""
    resource: str
    """`topic`, `group` or `transactional id`."""
    name: str
    """A name, or a prefix and `*`."""


class AuthorizingKafka(Kafka):
    """The helpers use the plaintext listener, where everything is allowed."""

    def __init__(self, directory: Path) -> None:
        self._unused = [f"user{number}" for number in range(_USERS)]
        users = " ".join(f'user_{user}="{_PASSWORD}"' for user in self._unused)
        module = "org.apache.kafka.common.security.plain.PlainLoginModule"
        settings = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl.plain.sasl.jaas.config": f"{module} required {users};",
        }
        super().__init__(directory, listeners={"SASL": "SASL_PLAINTEXT"}, settings=settings)

    def hub(self, acls: Iterable[Acl]) -> m.Manifest:
        """The EventHub `source`, for a new user who has these ACLs and no others."""
        user = self._unused.pop()
        bindings = [
            AclBinding(
                _RESOURCES[acl.resource],
                acl.name.removesuffix("*"),
                ResourcePatternType.PREFIXED if acl.name.endswith("*") else ResourcePatternType.LITERAL,
                f"User:{user}",
                "*",
                _OPERATIONS[acl.operation.upper()],
                AclPermissionType.ALLOW,
            )
            for acl in acls
        ]
        for result in self.admin.create_acls(bindings).values():
            result.result(60)
        every: Any = None  # The type stubs do not allow it.
        own = AclBindingFilter(
            ResourceType.ANY,
            every,
            ResourcePatternType.ANY,
            f"User:{user}",
            every,
            AclOperation.ANY,
            AclPermissionType.ANY,
        )
        eventually(lambda: len(self.admin.describe_acls(own).result(60)) == len(bindings), "the ACLs", interval=0.05)
        properties = {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": user,
            "sasl.password": _PASSWORD,
        }
        return m.event_hub(self.address("SASL"), properties=properties)
