"""A real Prometheus that scrapes four times a second, with the shipped rules."""

import json
import shutil
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import yaml

from support.redis_server import free_port

CHART = Path(__file__).parents[2] / "deploy/helm/dragoman"
RULES = CHART / "files/rules.yaml"


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH; `make test` tries to get it")


class Prometheus:
    def __init__(self, processes, folder, targets, rules=RULES):
        scrape = {"targets": targets, "labels": {"namespace": "search"}}
        config = {
            "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "dragoman", "static_configs": [scrape]}],
        }
        (folder / "prometheus.yaml").write_text(yaml.dump(config))
        self._address = f"127.0.0.1:{free_port()}"
        processes.start(
            tool("prometheus"),
            f"--config.file={folder}/prometheus.yaml",
            f"--storage.tsdb.path={folder}/samples",
            f"--web.listen-address={self._address}",
        ).logged("ready to receive")

    def query(self, expression):
        """The values that are numbers."""
        url = f"http://{self._address}/api/v1/query?query={urllib.parse.quote(expression)}"
        with urllib.request.urlopen(url) as response:
            values = [each["value"][1] for each in json.load(response)["data"]["result"]]
        return [float(value) for value in values if value != "NaN"]

    def has_fired(self, alert):
        """At any time."""
        return bool(self.query(f'count_over_time(ALERTS{{alertname="{alert}"}}[1d])'))
