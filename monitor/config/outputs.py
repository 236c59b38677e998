"""The sections that say where results go."""

from typing import Annotated, Self

from pydantic import (
    Field,
    SecretStr,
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


class NotifyConfig(Section):
    mqtt_topic: str | None = Field("bearingwatch", pattern=r"^[^+#$\x00][^+#\x00]*$")
    webhook: Annotated[Secret, url_of("http", "https")] | None = None
    webhook_token: Secret | None = None
    group_s: Seconds = 5


class StorageConfig(Section):
    inbox_mb: float = Field(2048, gt=0)
    outbox_mb: float = Field(1024, gt=0)
    waveforms_mb: float = Field(512, ge=0)
