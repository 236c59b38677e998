"""The config's schema. config.example.yaml explains each key. Nothing heavy is imported here."""

import os
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
    model_validator,
)

from models.base.card import SHIPPED, load_card
from models.base.errors import InputError
from monitor.config.broker import MqttConfig
from monitor.config.fields import (
    ConfigPath,
    Seconds,
    Section,
    beside_config,
)
from monitor.config.geometry import orders_as_given, orders_from_catalogue, orders_from_dimensions
from monitor.config.outputs import HttpConfig, InfluxConfig, NotifyConfig, StorageConfig
from monitor.config.source import Source
from monitor.domain.names import Element
from monitor.domain.setup import MachineClass, Setup

NO_MODEL = "none"


def find_model(name: str, info: ValidationInfo) -> str:
    words, folder = (
        [NO_MODEL, *(folder.name for folder in SHIPPED.iterdir())],
        beside_config(Path(name), info),
    )
    if name not in words:
        name = name.lower() if name.lower() in words and not folder.exists() else str(folder)
    if name == NO_MODEL:
        return name
    try:
        load_card(name)
    except InputError as error:
        raise ValueError(str(error).removeprefix("model ")) from None
    return name


ModelName = Annotated[str, AfterValidator(find_model)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class InferenceConfig(Section):
    workers: int | None = Field(None, ge=1, le=256)
    batch_size: int | None = Field(None, ge=1, le=65536)
    max_wait_s: float = Field(0.05, ge=0, le=1)


class Thresholds(Section):
    warning: Probability = 0.6
    alarm: Probability = 0.8
    deadband: float = Field(0.15, ge=0, lt=1)
    smoothing_s: Seconds = 1
    on_delay_s: Seconds = 3
    off_delay_s: Seconds = 10

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.deadband < self.warning <= self.alarm:
            raise ValueError(
                f"needs deadband < warning <= alarm, but has {self.deadband}, {self.warning} and {self.alarm}"
            )
        return self


class Dimensions(Section):
    elements: int
    element_diameter: float
    pitch_diameter: float
    contact_angle_deg: float = 0


class PerSensor(Section):
    """Keys that are set at the top for all sensors, and that an entry under `sensors` may override."""

    model: ModelName = "mcfcnn"
    hop: int = Field(1024, ge=64, le=10**7)
    prediction_every_s: Seconds = 1
    no_data_after_s: Annotated[Seconds, Field(ge=1)] | None = None
    alerts: Thresholds = Field(default_factory=Thresholds)


class SensorConfig(Source, PerSensor):
    rpm: float | None = Field(None, ge=1, le=100_000)
    bearing_type: str | None = None
    orders: dict[Element, float] | None = None
    dimensions: Dimensions | None = None
    machine_class: MachineClass | None = None

    @cached_property
    def setup(self) -> Setup:
        orders = None
        if self.bearing_type is not None:
            orders = orders_from_catalogue(self.bearing_type)
        elif self.orders is not None:
            orders = orders_as_given(self.orders)
        elif self.dimensions is not None:
            orders = orders_from_dimensions(**self.dimensions.model_dump())
        return Setup(orders, self.rpm, self.unit_known, self.machine_class)

    @model_validator(mode="after")
    def _one_geometry(self) -> Self:
        if sum(given is not None for given in (self.bearing_type, self.orders, self.dimensions)) > 1:
            raise ValueError("give only one of bearing_type, orders and dimensions")
        try:
            _ = self.setup
        except InputError as error:
            raise ValueError(error) from None
        return self


class Config(PerSensor):
    mqtt: MqttConfig = Field(default_factory=MqttConfig)
    influxdb: InfluxConfig | None = None
    state_dir: ConfigPath = Field(
        default_factory=lambda: Path(os.environ.get("STATE_DIRECTORY", "state")), validate_default=True
    )
    storage: StorageConfig = Field(default_factory=StorageConfig)
    http: HttpConfig = Field(default_factory=HttpConfig)
    notify: NotifyConfig = Field(default_factory=NotifyConfig)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    inference: InferenceConfig = Field(default_factory=InferenceConfig)
    max_sensors: int = Field(10_000, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    sensors: list[SensorConfig] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _hand_down(cls, given: Any, info: ValidationInfo) -> Any:
        """Copy the top's per-sensor keys into each entry, having checked them where the user wrote them."""
        if not isinstance(given, dict) or not isinstance(entries := given.get("sensors", [{}]), list):
            return given
        shared = {key: given[key] for key in PerSensor.model_fields if key in given}
        PerSensor.model_validate(shared, context=info.context)

        def inherit(entry: Any) -> Any:
            if not isinstance(entry, dict):
                return entry
            if isinstance(entry.get("alerts"), dict):
                entry = {**entry, "alerts": {**shared.get("alerts", {}), **entry["alerts"]}}
            return {**shared, **entry}

        return {**given, "sensors": [inherit(entry) for entry in entries]}
