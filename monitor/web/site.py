"""The routes of the status page, the API and the metrics."""

import io
import time
from collections import Counter
from datetime import datetime
from typing import Any

from flask import Flask, Response, abort, render_template, request, send_file
from werkzeug.exceptions import HTTPException
from werkzeug.utils import secure_filename

from monitor.config.outputs import HttpConfig
from monitor.domain.clock import SECOND_NS
from monitor.domain.events import Health
from monitor.domain.names import SensorId
from monitor.domain.signal import Capture
from monitor.service.status import Status
from monitor.sinks.notify import rfc3339
from monitor.web import api, guard, trends
from monitor.web.metrics import metrics_text

MAX_ROWS = 1000


def make_site(config: HttpConfig, status: Status) -> Flask:
    site = Flask(__name__)
    site.before_request(lambda: guard.admit(config.token))
    site.after_request(guard.protect)
    site.add_template_filter(local_time)
    site.jinja_env.globals.update(status=status, api=api, now_ns=time.time_ns)
    site.jinja_env.trim_blocks = site.jinja_env.lstrip_blocks = True

    def asked_health() -> Health:
        sensor = SensorId(*(request.args.get(key, "") for key in SensorId._fields))
        return status.health.get(sensor) or abort(404, f"there is no sensor {str(sensor)!r}")

    def kept_capture(sensor: SensorId) -> Capture:
        alert_ns = request.args.get("alert", 0, int)
        capture = abs(alert_ns) < 2**63 and status.archive.waveform(sensor, alert_ns)
        return capture or abort(404, "that waveform is no longer kept; see storage.waveforms_mb")

    @site.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
        return Response(f"{error.description}\n", error.code, headers, "text/plain")

    @site.get("/")
    def fleet() -> str:
        everything, wanted = api.worst_first(status), request.args.get("q", "").strip().casefold()
        found = [health for health in everything if wanted in str(health.sensor).casefold()]
        counts = Counter(health.state if health.alert == "none" else health.alert for health in everything)
        return render_template("fleet.html", rows=found[:MAX_ROWS], found=len(found), counts=counts)

    @site.get("/bearing")
    def bearing() -> str:
        health, archive = asked_health(), status.archive
        alert_ns, kept = request.args.get("alert", 0, int), archive.waveform_alerts(health.sensor)
        span, points = trends.select(archive.trend(health.sensor), request.args.get("span"))
        return render_template(
            "bearing.html",
            health=health,
            journal=archive.journal(health.sensor),
            kept=kept,
            alert_ns=alert_ns,
            capture=archive.waveform(health.sensor, alert_ns) if alert_ns in kept else None,
            span=span,
            points=points,
            trends=trends.available(points),
        )

    @site.get("/charts/<name>.svg")
    def chart(name: str) -> Response:
        from monitor.web import charts  # Matplotlib loads only once somebody looks

        sensor = asked_health().sensor
        if name in charts.OF_CAPTURES:
            drawn = charts.render(charts.OF_CAPTURES[name], kept_capture(sensor), status.setups(sensor))
        else:
            _, points = trends.select(status.archive.trend(sensor), request.args.get("span"))
            trend = trends.available(points).get(name) or abort(404, "there is no such chart")
            drawn = charts.render(charts.draw_trend, trend, points, status.setups(sensor))
        return Response(drawn, mimetype="image/svg+xml")

    @site.get("/waveform.mat")
    def download() -> Response:
        from monitor.store.recording import write_recording

        sensor, file = asked_health().sensor, io.BytesIO()
        capture, setup = kept_capture(sensor), status.setups(sensor)
        rpm = setup.nominal_rpm if capture.rpm is None else capture.rpm
        write_recording(file, sensor, capture.samples, capture.rate_hz, setup.unit_known, rpm)
        file.seek(0)
        name = secure_filename(f"{str(sensor)[:100]} {rfc3339(capture.time_ns)}.mat")
        return send_file(file, "application/x-matlab-data", as_attachment=True, download_name=name)

    @site.get("/api/sensors")
    def sensors() -> dict[str, Any]:
        described = [api.describe(status, health) for health in api.worst_first(status)]
        return {"faults": status.unhealthy(), "troubles": status.troubles, "sensors": described}

    @site.post("/api/actions")
    def act() -> dict[str, Any]:
        user = request.authorization and request.authorization.username
        return {"changed": api.carry_out(status, request.get_data(), user or "")}

    @site.get("/metrics")
    def metrics() -> Response:
        return Response(metrics_text(status), content_type="text/plain; version=0.0.4; charset=utf-8")

    return site


def local_time(time_ns: int) -> str:
    return f"{datetime.fromtimestamp(time_ns // SECOND_NS).astimezone():%Y-%m-%d %H:%M:%S %Z}"
