"""The kinds of value that config keys hold: paths, secrets, URLs and times."""

import os
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


def beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or ".") / Path(os.path.expandvars(path)).expanduser()


def existing(path: Path) -> Path:
    if not os.access(path, os.R_OK):
        raise ValueError(f"can't read {path}; check the path and its permissions")
    return path


def fetch_secret(value: Any, info: ValidationInfo) -> Any:
    match value:
        case {"env": str(name)} if len(value) == 1:
            if name not in os.environ:
                raise ValueError(f"the environment variable {name} is not set")
            return os.environ[name]
        case {"file": str(name)} if len(value) == 1:
            return existing(beside_config(Path(name), info)).read_text("utf-8-sig").strip()
        case dict():
            raise ValueError("give the secret itself, {env: NAME} or {file: PATH}")
    return value


def url_of(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            if parts.scheme in schemes and parts.hostname and parts.port != 0:
                return url
        except ValueError:
            pass  # its text could quote a password
        raise ValueError(f"write it as {schemes[0]}://HOST:PORT, or {schemes[1]}:// for TLS")

    return AfterValidator(check)


def address_of(url: SecretStr) -> str:
    """The part of a URL that is safe to show."""
    parts = urlsplit(url.get_secret_value())
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


ConfigPath = Annotated[Path, AfterValidator(beside_config)]
ExistingFile = Annotated[ConfigPath, AfterValidator(existing)]
Secret = Annotated[SecretStr, BeforeValidator(fetch_secret)]
Seconds = Annotated[float, Field(ge=0, le=1e7)]
