"""The sections that say where results go."""

import re
from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from monitor.config.fields import (
    ExistingFile,
    Seconds,
    Secret,
    Section,
    is_loopback,
    url_of,
)


class InfluxConfig(Section):
    url: Annotated[Secret, url_of("http", "https")] = SecretStr("http://127.0.0.1:8086")
    bucket: str = Field("bearings", min_length=1)
    username: str | None = None
    password: Secret | None = None
    token: Secret | None = None
    ca_file: ExistingFile | None = None


class HttpConfig(Section):
    listen: str = Field("127.0.0.1:8750", pattern=r"^.+:\d{1,5}$")
    token: Secret | None = None

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        host, port = self.address
        if port > 65535:
            raise ValueError(f"listen has the port {port}; the highest is 65535")
        if self.token is not None and not self.token:
            raise ValueError("token is empty; make one with `openssl rand -hex 16`")
        if not self.token and not is_loopback(host):
            raise ValueError(
                f"other machines can reach {self.listen}; set http.token, or listen on 127.0.0.1"
            )
        return self


def as_list(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


class NotifyConfig(Section):
    mqtt_topic: str | None = Field("bearingwatch", pattern=r"^[^+#$\x00][^+#\x00]*$")
    webhook: Annotated[Secret, url_of("http", "https")] | None = None
    webhook_token: Secret | None = None
    urls: Annotated[list[Secret], BeforeValidator(as_list)] = Field(default_factory=list)
    group_s: Seconds = 5

    @field_validator("urls")
    @classmethod
    def _one_url_each(cls, secrets: list[SecretStr]) -> list[SecretStr]:
        """A secret, such as a file, may hold several URLs, one to a line."""
        lines = [line.strip() for secret in secrets for line in secret.get_secret_value().splitlines()]
        urls = [line for line in lines if line and not line.startswith("#")]
        if secrets and not urls:
            raise ValueError("it holds no URL, so nobody would be notified; add one, or leave the key out")
        for index, url in enumerate(urls):
            if not re.match(r"\w+://", url):
                raise ValueError(
                    f"URL {index + 1} must start like mailtos:// or slack://; put it in 'quotes'"
                )
        return [SecretStr(url) for url in urls]


class StorageConfig(Section):
    inbox_mb: float = Field(2048, gt=0)
    outbox_mb: float = Field(1024, gt=0)
    waveforms_mb: float = Field(512, ge=0)
    history_mb: float = Field(1024, gt=0)
