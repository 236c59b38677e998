"""The `mqtt` section."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    SecretStr,
    model_validator,
)

from monitor.config.fields import (
    ExistingFile,
    Secret,
    Section,
    address_of,
    url_of,
)


class MqttConfig(Section):
    url: Annotated[Secret, url_of("mqtt", "mqtts")] = SecretStr("mqtt://127.0.0.1:1883")
    version: Literal["auto", "5", "3.1.1"] = "auto"
    client_id: str | None = None
    username: str | None = None
    password: Secret | None = None
    ca_file: ExistingFile | None = None
    cert_file: ExistingFile | None = None
    key_file: ExistingFile | None = None
    session_expiry_s: int = Field(7 * 86400, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _tls_is_on(self) -> Self:
        if (self.ca_file or self.cert_file or self.key_file) and not address_of(self.url).startswith("mqtts"):
            raise ValueError("certificates are given but url is not encrypted; start it with mqtts://")
        return self
