"""Writes lines to InfluxDB through `/write`, the one endpoint that 1.x, 2.x and 3 all serve.

Writing a line twice changes nothing, so any doubt means a retry.
"""

import re
import time
from urllib.parse import unquote, urlencode, urlsplit

from urllib3 import make_headers

from monitor.config.outputs import InfluxConfig
from monitor.domain.events import Notice
from monitor.sinks.http import Answer, Endpoint
from monitor.sinks.policy import Blamed, Refused, Undelivered

# How the versions word their answers. Only 1.6 is tested for real.
BLAMES_LINES = re.compile(r"partial write|field type conflict|unable to parse '|parsing failed|line protocol")
OUT_OF_TIME = re.compile(r"retention policy dropped=(\d+)|(\d+) points outside (?:retention|write window)")
EMPTY_WRITE = re.compile(r"write was empty|requires points")
BAD_NAME = re.compile(r"[/\\]|^\.\.?$")  # of a database on 1.x

SHOWN_CHARS = 300
FIXES = {
    400: "check influxdb.url and influxdb.bucket",
    401: "check influxdb.token, or username and password",
    403: "this login may not write there",
    404: "correct influxdb.bucket, or create it",
}


class Influx:
    def __init__(self, config: InfluxConfig) -> None:
        url = urlsplit(config.url.get_secret_value())
        self._endpoint = Endpoint(config.url, config.ca_file)
        self._path, self._bucket = url.path.rstrip("/"), config.bucket
        self._address = self._endpoint.address + self._path
        secret = config.token or config.password
        self._secret = secret.get_secret_value() if secret else unquote(url.password or "")
        login = f"{config.username or unquote(url.username or '') or 'bearingwatch'}:{self._secret}"
        # 2.x and 3 take a token as the password of any user, except for 3.0, which takes it only by itself.
        self._logins = [make_headers(basic_auth=login, basic_auth_encoding="utf-8") if self._secret else {}]
        if config.token:
            self._logins.append({"Authorization": f"Token {self._secret}"})

    def send(self, lines: list[bytes]) -> list[Notice]:
        answer = self._write(lines)
        if answer.status == 404:
            name = self._bucket.replace("\\", "\\\\").replace('"', '\\"')
            if self._can_run(f'CREATE DATABASE "{name}"'):
                answer = self._write(lines)
        if answer.status == 204:
            return []
        dropped = OUT_OF_TIME.findall(answer.text) if "partial write:" in answer.text else []
        if count := sum(int(old_words or new_words) for old_words, new_words in dropped):
            return [Notice("beyond_retention", "influxdb", self._quote(answer), count)]  # the rest is stored
        raise self._failure(answer)

    def probe(self) -> str:
        answer = self._write([])
        # The versions that refuse an empty write check the login and the database's name first.
        if answer.status == 204 or (answer.status == 400 and EMPTY_WRITE.search(answer.text)):
            return f"{self._address}, {self._bucket} can be written to"
        # Listing users needs what creating a database needs: version 1, and an administrator.
        if answer.status == 404 and not BAD_NAME.search(self._bucket) and self._can_run("SHOW USERS"):
            return f"{self._address}, {self._bucket} is missing, and `run` will create it"
        raise self._failure(answer)

    def send_test(self) -> str:
        if dropped := self.send([f"bearingwatch_test sent=true {time.time_ns()}\n".encode()]):
            raise Undelivered(f"{dropped[0].detail}; check this machine's clock")
        return f"{self._address}, a point was written to bearingwatch_test in {self._bucket}"

    def _write(self, lines: list[bytes]) -> Answer:
        return self._post("write", {"db": self._bucket, "precision": "ns"}, b"".join(lines))

    def _can_run(self, statement: str) -> bool:
        answer = self._post("query", {"q": statement}, b"")
        return answer.status == 200 and '"results"' in answer.text and '"error"' not in answer.text

    def _post(self, path: str, query: dict[str, str], body: bytes) -> Answer:
        for login in (logins := self._logins):
            headers = {"Content-Type": "text/plain; charset=utf-8", **login}
            answer = self._endpoint.post(f"{self._path}/{path}?{urlencode(query)}", body, headers)
            if answer.status != 401 and not (answer.status == 400 and "Authorization" in answer.text):
                self._logins = sorted(logins, key=lambda other: other != login)  # it goes first next time
                break
        return answer

    def _failure(self, answer: Answer) -> Undelivered:
        said = self._quote(answer)
        if answer.status in (400, 422) and BLAMES_LINES.search(answer.text):
            return Blamed(said)
        fix = "that is not how InfluxDB answers; check influxdb.url" if answer.status < 400 else ""
        message = "; ".join(filter(None, [said, FIXES.get(answer.status, fix)]))
        return (Refused if answer.status in (400, 413, 422) else Undelivered)(message, answer.retry_after_s)

    def _quote(self, answer: Answer) -> str:
        text = answer.text.replace(self._secret, "***") if self._secret else answer.text
        return " ".join(f"{self._address} answers {answer.status} {text}".split())[:SHOWN_CHARS]
