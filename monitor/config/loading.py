"""Reading the config file, with errors that name the key and never show a secret."""

import difflib
import re
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from models.base.errors import InputError
from monitor.config.schema import Config
from monitor.config.source import entry_name

MAX_CONFIG_BYTES = 4 << 20
MAX_ERRORS = 20  # that are shown; a mistake copied to every entry would fill the screen

_TYPE_STEP = re.compile(r"str|float|\w*\[.*\]")

Schema = TypeVar("Schema", bound=BaseModel)


@cache
def known_keys() -> set[str]:
    sections = Config.model_json_schema()["$defs"].values()
    return {*Config.model_fields, *(name for section in sections for name in section.get("properties", ()))}


class TextLoader(yaml.SafeLoader):
    """Leaves values as typed, for the schema to convert: YAML would read the password 0123 as 83."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        # A key with nothing after it, such as a section whose lines are all commented out, keeps its default.
        node.value = [
            (key, value)
            for key, value in node.value
            if value.value != "" or value.style or key.value not in known_keys()
        ]
        return super().construct_mapping(node, deep)


def load_config(path: Path) -> Config:
    return load_as(Config, path)


def load_as(schema: type[Schema], path: Path) -> Schema:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
        if len(text) > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: over {MAX_CONFIG_BYTES >> 20} MB; is this the config file?")
        given = yaml.load(text, TextLoader) or {}
        return schema.model_validate(given, context=path.absolute().parent)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; start from config.example.yaml") from None
    except yaml.MarkedYAMLError as error:
        problem = re.sub(r"(alias|tag|handle) ['\"].*", r"\1", error.problem or "")  # it may quote a password
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(
            f"{path}, line {line}: {problem}; indent with spaces, and put odd text in 'quotes'"
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply; start from config.example.yaml") from None
    except ValidationError as error:
        errors: dict[tuple[str | int, ...], ErrorDetails] = {}
        for each in error.errors():  # a key that takes several types has an error for each
            errors.setdefault(tuple(_keys(each)), each)
        lines = [explain(each, given) for each in list(errors.values())[:MAX_ERRORS]]
        if len(errors) > MAX_ERRORS:
            lines.append(f"and {len(errors) - MAX_ERRORS} more")
        raise InputError("\n".join(f"{path}: {line}" for line in lines)) from None


def config_from_options(options: dict[str, Any]) -> Config:
    """For a command whose options are named after the keys that they stand for."""
    try:
        return Config.model_validate(options)
    except ValidationError as error:
        problem = explain(error.errors()[0]).removeprefix("sensors[0]: ").removeprefix("sensors[0].")
        raise InputError(
            re.sub(r"^[\w.]+(?=:)", lambda key: "--" + key[0].replace("_", "-"), problem)
        ) from None


def _keys(error: ErrorDetails) -> list[str | int]:
    """Where the error is, less the steps that pydantic adds to say which of several types it tried."""
    steps = zip(error["loc"], ("", *error["loc"]), strict=False)
    return [step for step, before in steps if before != "format" and not _TYPE_STEP.fullmatch(str(step))]


def explain(error: ErrorDetails, given: Any = None) -> str:
    """With the config as it was `given`, an error in an entry names that entry's machine."""
    path = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in _keys(error)]
    key = "".join(path).lstrip(".")
    match error["loc"], given:
        case ["sensors", int(at), *_], {"sensors": list(entries)} if isinstance(entries[at], dict):
            key += entry_name(entries[at])
    message = re.sub(r"^Value error, | or instance of \w+", "", error["msg"])
    if error["type"] == "extra_forbidden":
        close = difflib.get_close_matches(
            str(error["loc"][-1]).lower(), known_keys() - {error["loc"][-1]}, n=1
        )
        message = (
            f"unknown key, did you mean {close[0]}?" if close else "unknown key, see config.example.yaml"
        )
    return f"{key}: {message}" if key else message
