"""The peer: what an engineer would write by hand. python benchmarks/script.py BROKER_PORT INFLUX_URL RUNTIME

paho, json, the paper's graph in batches of 32, and a point for each window. It has no diagnosis, alerts,
ordering or outbox.
"""

import json
import sys
import time
from collections import defaultdict
from functools import partial
from typing import Any

import networks
import numpy as np
import torch
from influxdb_client import InfluxDBClient, Point
from paho.mqtt.client import CallbackAPIVersion, Client

from models.networks.saved import load_model

BATCH = 32

port, url, runtime = sys.argv[1:]
torch.set_num_threads(1)
torch.set_grad_enabled(False)
card, network, _ = load_model("mcfcnn")
if runtime == "openvino":
    infer: Any = networks.in_openvino(partial(networks.as_onnx, network, card.segment), "bf16", BATCH)
else:
    infer = networks.in_torch(network, torch.float32, False, "cpu", BATCH)
influx = InfluxDBClient(url).api_client
buffers: dict[str, Any] = defaultdict(lambda: np.zeros(0, np.float32))
waiting: list[tuple[str, int, Any]] = []
lines: list[str] = []


def on_message(_client: Client, _data: Any, message: Any) -> None:
    samples = np.asarray(json.loads(message.payload)["samples"], np.float32)
    buffer = np.concatenate([buffers[message.topic], samples])
    while len(buffer) >= 2048:
        waiting.append((message.topic, time.time_ns(), buffer[:2048]))
        buffer = buffer[1024:]
    buffers[message.topic] = buffer
    if len(waiting) >= BATCH:
        classify([waiting.pop(0) for _ in range(BATCH)])


def classify(batch: list[tuple[str, int, Any]]) -> None:
    windows = np.stack([window for _, _, window in batch])
    logits = infer((windows - windows.mean(1, keepdims=True)) / windows.std(1, keepdims=True))
    logits = logits[0] if runtime == "openvino" else logits.numpy()
    odds = np.exp(logits - logits.max(1, keepdims=True))
    for (topic, time_ns, _), row in zip(batch, odds / odds.sum(1, keepdims=True), strict=True):
        _, machine, bearing = topic.split("/")
        point = Point("bearing_prediction").tag("machine", machine).tag("bearing", bearing).time(time_ns)
        point.field("label", card.labels[row.argmax()]).field("confidence", float(row.max())).field(
            "windows", 1
        )
        lines.append(point.to_line_protocol())
    if len(lines) >= 500:
        headers = {"Content-Type": "text/plain"}
        influx.call_api(
            "/write", "POST", query_params=[("db", "bearings")], header_params=headers, body="\n".join(lines)
        )
        lines.clear()


client = Client(CallbackAPIVersion.VERSION2)
client.on_message = on_message
client.on_subscribe = lambda *_: print("subscribed", flush=True)
client.connect("127.0.0.1", int(port))
client.subscribe("vibration/+/+", 1)
client.loop_forever()
