"""The kinds of value that config keys hold: paths, secrets, URLs and times."""

import os
from collections.abc import Mapping
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    model_validator,
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _words_in_any_case(cls, given: Any) -> Any:
        """A key that takes one of a few fixed words takes them as Auto or AUTO too."""
        if not isinstance(given, dict):
            return given
        return given | {key: _respell(given[key], words) for key, words in _word_keys(cls) if key in given}


@cache
def _word_keys(section: type[Section]) -> list[tuple[str, dict[str, str]]]:
    """The keys that take fixed words, each with those words by their lower case."""
    found = ((key, _words(field.annotation)) for key, field in section.model_fields.items())
    return [(key, {word.lower(): word for word in words}) for key, words in found if words]


def _words(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [word for word in get_args(annotation) if isinstance(word, str)]
    return [word for inner in get_args(annotation) for word in _words(inner)]


def _respell(value: Any, words: Mapping[str, str]) -> Any:
    if isinstance(value, list):
        return [_respell(item, words) for item in value]
    if isinstance(value, dict):  # if it gives a word twice it stays as it is, and is refused
        respelled = {_respell(key, words): item for key, item in value.items()}
        return respelled if len(respelled) == len(value) else value
    return words.get(value.lower(), value) if isinstance(value, str) else value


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
            pass  # the error is not shown, since it could quote a password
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
