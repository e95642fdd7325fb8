"""Renders the Helm chart, and runs its pods as local processes."""

import base64
import os
import random
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import yaml

from support.prometheus import CHART, tool


def helm(*arguments, values, check=True):
    command = [tool("helm"), *map(str, arguments), CHART, "--namespace=search", "--values=-"]
    done = subprocess.run(command, input=yaml.dump(values), capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stderr
    return done


def render(values):
    """The objects, by kind and name."""
    objects = filter(None, yaml.safe_load_all(helm("template", "dragoman", values=values).stdout))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


class Pods:
    """Each pod gets a loopback address of its own, and a folder for its volumes.

    Only addresses and mount points are rewritten.
    """

    def __init__(self, objects, processes, folder, volumes):
        """`volumes` has a folder for each volume that the chart does not make."""
        self._objects, self._processes = objects, processes
        self._folder, self._volumes = folder, volumes
        self._specs = {
            name: each["spec"]["template"]["spec"]
            for (kind, name), each in objects.items()
            if kind in ("Deployment", "StatefulSet")
        }
        network = f"127.{random.randrange(1, 255)}.{random.randrange(255)}"
        self.addresses = {name: f"{network}.{n}" for n, name in enumerate(self._specs, 1)}

    def start(self, name):
        spec, address = self._specs[name], self.addresses[name]
        [container] = spec["containers"]
        mounts = {
            m["mountPath"]: self._folder / name / m["name"] for m in container["volumeMounts"]
        }

        def local(text):
            for service, other in self.addresses.items():
                text = text.replace(f"@{service}:", f"@{other}:")
            starts = rf"(?<![\w/])({'|'.join(mounts)})\b"
            return re.sub(starts, lambda m: str(mounts[m[1]]), text).replace("0.0.0.0", address)

        (self._folder / name).mkdir()
        sources = {volume["name"]: volume for volume in spec["volumes"]}
        for path in mounts.values():
            if path.name in self._volumes:
                path.symlink_to(self._volumes[path.name])
                continue
            path.mkdir()
            for file, content in self._files(sources.get(path.name, {})).items():
                (path / file).write_text(local(content))
        variables = {
            k: v
            for k, v in os.environ.items()
            if k not in ("DRAGOMAN_CANARY_SECONDS", "DRAGOMAN_REGISTRY")
        }
        variables["DRAGOMAN_LOG_FORMAT"] = "json"  # as in the images
        for each in container["env"]:
            wanted = each.get("valueFrom", {}).get("secretKeyRef")
            value = self.secret(wanted["name"])[wanted["key"]] if wanted else each["value"]
            variables[each["name"]] = local(value)
        program, *arguments = map(local, container["command"] + container.get("args", []))
        if program == "dragoman":
            program = Path(sys.executable).with_name(program)
        else:
            arguments += "--bind", address
        return self._processes.start(program, *arguments, env=variables, stdout=subprocess.DEVNULL)

    def probe(self, name, kind):
        [container] = self._specs[name]["containers"]
        probe = container[f"{kind}Probe"]
        if "exec" in probe:
            program, *arguments = probe["exec"]["command"]
            variables = os.environ | {"REDISCLI_AUTH": self.secret("dragoman-redis")["password"]}
            command = [program, "-h", self.addresses[name], *arguments]
            return subprocess.run(command, env=variables, capture_output=True).returncode == 0
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        url = f"http://{self.addresses[name]}:{ports[probe['httpGet']['port']]}"
        try:
            with urllib.request.urlopen(url + probe["httpGet"]["path"]):
                return True
        except OSError:
            return False

    def secret(self, name):
        data = self._objects["Secret", name]["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def _files(self, volume):
        if "configMap" in volume:
            return self._objects["ConfigMap", volume["configMap"]["name"]]["data"]
        return self.secret(volume["secret"]["secretName"]) if "secret" in volume else {}
