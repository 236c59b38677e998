from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from models.base.errors import InputError
from models.data import cwru


def download(
    folder: Annotated[Path, Argument(help="Where the files go.")] = Path("data/cwru"),
    everything: Annotated[
        bool, Option("--all", help="All 161 records, not just the ten-class task's 40.")
    ] = False,
    record: Annotated[
        list[int] | None, Option(help="Only this record, such as 105; may be repeated.")
    ] = None,
    url: Annotated[str, Option(help="A mirror that serves NUMBER.mat.")] = cwru.BASE_URL,
) -> None:
    """Fetch the Case Western Reserve University bearing recordings."""
    from models.data.download import download_records

    if unknown := [number for number in record or () if number not in cwru.RECORDS]:
        raise InputError(f"--record: CWRU has no record {unknown[0]}; try 97 (healthy) or 105 (inner race)")
    if not url.startswith(("http://", "https://")):
        raise InputError("--url: start it with http:// or https://")
    numbers = sorted(
        set(record or (cwru.RECORDS if everything else [each.number for each in cwru.TEN_CLASS]))
    )
    fetched = download_records(numbers, folder, url)
    print(f"{folder}: {fetched} records fetched, {len(numbers) - fetched} already there")
