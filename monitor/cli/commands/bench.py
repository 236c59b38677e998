from typing import Annotated

from typer import Option

from models.base.errors import InputError

ADVISED_SHARE = 0.6  # of the measured capacity; MQTT, InfluxDB and backlogs need the rest


def bench(
    model: Annotated[str, Option(help="A shipped model's name, or a folder made by `train`.")] = "mcfcnn",
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    rate: Annotated[float, Option(help="The sensors' sample rate in Hz.")] = 12000,
    seconds: Annotated[float, Option(help="How long to time each of the three parts.")] = 2,
    json: Annotated[bool, Option("--json", help="Print one line of JSON.")] = False,
) -> None:
    """Time a model, and tell how many sensors this machine can carry."""
    if not 1000 <= rate <= 200_000:
        raise InputError(f"--rate: {rate:g} is not from 1000 to 200000 Hz")
    if not 0 < seconds <= 600:
        raise InputError(f"--seconds: {seconds:g} is not above 0 and at most 600")

    import msgspec

    from models.runtime.load import load_classifier
    from models.runtime.timing import best_speed, eager_speed
    from monitor.cli.tools.capacity import measure_capacity

    classifier = load_classifier(model, device)
    card, on_gpu = classifier.card, classifier.form.startswith("CUDA")
    ours = best_speed(
        lambda _: classifier.classify, [classifier.batch_size], card.span(rate), seconds, on_gpu
    )
    eager = eager_speed(model, seconds)
    capacity = measure_capacity(model, device, rate, seconds)
    speedup, sensors = ours.windows_per_s / eager.windows_per_s, int(ADVISED_SHARE * capacity.sensors)
    if json:
        figures = {
            "model": card.name,
            "form": classifier.form,
            "rate_hz": rate,
            "windows_per_s": round(ours.windows_per_s),
            "torch_eager_windows_per_s": round(eager.windows_per_s),
            "speedup": round(speedup, 1),
            "pipeline_windows_per_cpu_s": round(capacity.windows_per_cpu_s),
            "sensors": sensors,
        }
        print(msgspec.json.encode(figures).decode())
        return
    print(
        f"{card.name} on {'the GPU' if on_gpu else 'one core'}, from samples to label ({classifier.form})\n"
        f"  default path                  {ours.windows_per_s:9,.0f} windows/s\n"
        f"  paper's graph in torch eager  {eager.windows_per_s:9,.0f} windows/s on one core\n"
        f"  speed-up                      {speedup:9,.1f} times\n"
        f"With decoding, diagnosis and storage: {capacity.windows_per_cpu_s:,.0f} windows per CPU second.\n"
        f"This machine carries about {sensors:,} sensors streaming at {rate:g} Hz, with "
        f"{1 - ADVISED_SHARE:.0%} in reserve."
    )
