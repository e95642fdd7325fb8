"""The chart against a real API server, which has no nodes and so runs no pods."""

import json
import os
import subprocess

import pytest
import yaml

from support.certificates import issue
from support.chart import helm, render
from support.processes import Processes
from support.prometheus import tool
from support.redis_server import free_port, wait_until

EVERYTHING = {
    "gateway": {"http": True, "settings": {"max_texts": 2_000_000}},
    "tls": {"existingSecret": "certificates", "mutual": True},
    "pools": {
        "large": {"model": "google-t5/t5-base", "gpu": True, "autoscaling": {"enabled": True}},
        "pack": {"model": "/models/en-de", "replicas": 1},
    },
    "modelVolume": {"persistentVolumeClaim": {"claimName": "models"}},
    "env": [{"name": "OTEL_TRACES_SAMPLER", "value": "parentbased_always_off"}],
    "keda": {"prometheus": "http://prometheus:9090"},
    "monitoring": {"enabled": True, "dashboard": True, "labels": {"release": "ours"}},
}
EXTERNAL = {
    "redis": {"existingSecret": "urls", "tlsSecret": "ca"},
    "auth": {"existingSecret": "tokens"},
    "networkPolicy": {"callers": [], "scrapers": []},
}
CUSTOM = [
    ("keda.sh", "v1alpha1", "ScaledObject"),
    ("monitoring.coreos.com", "v1", "ServiceMonitor"),
    ("monitoring.coreos.com", "v1", "PrometheusRule"),
]


def definition(group, version, kind):
    """With no schema. Set CRD_FOLDER to a folder of the real definitions to use those instead."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def kubectl(*arguments, objects=(), check=True):
    command = [tool("kubectl"), "--namespace=search", *arguments]
    done = subprocess.run(command, input=yaml.dump_all(objects), capture_output=True, text=True)
    assert not check or (done.returncode, done.stderr) == (0, "")
    return done


@pytest.fixture
def api_server(tmp_path, monkeypatch):
    pems, (store, peer, port) = issue(tmp_path), (free_port() for _ in range(3))
    (tmp_path / "tokens.csv").write_text("test-token,tester,1,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(pems.ca)}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": "test-token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (tmp_path / "kubeconfig").write_text(yaml.dump(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "kubecache"))
    with Processes(tmp_path) as processes:
        url = f"http://127.0.0.1:{store}"
        processes.start(
            *(tool("etcd"), f"--data-dir={tmp_path}/etcd", "--unsafe-no-fsync"),
            *(f"--listen-client-urls={url}", f"--advertise-client-urls={url}"),
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
        )
        server = processes.start(
            *(tool("kube-apiserver"), f"--etcd-servers={url}", f"--secure-port={port}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
            *(f"--tls-cert-file={pems.cert}", f"--tls-private-key-file={pems.key}"),
            f"--token-auth-file={tmp_path}/tokens.csv",
            "--service-account-issuer=https://localhost",
            f"--service-account-key-file={pems.key}",
            f"--service-account-signing-key-file={pems.key}",
        )
        server.logged("Serving securely")
        wait_until(lambda: kubectl("get", "--raw=/readyz", check=False).returncode == 0)
        yield


def test_the_chart_installs_and_upgrades_under_the_strictest_pod_security(api_server):
    kubectl("create", "namespace", "search")
    levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
    kubectl("label", "namespace", "search", *levels)
    definitions = [definition(*each) for each in CUSTOM]
    kubectl("create", "-f", os.environ.get("CRD_FOLDER", "-"), objects=definitions)
    kubectl("wait", "--for=condition=Established", "crd", "--all")
    for values in {}, EVERYTHING, EXTERNAL, {"redis": {"cache": {"enabled": False}}}:
        objects = render(values).values()
        kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", objects=objects)

    def secrets():
        found = kubectl("get", "secrets", "-l", "app.kubernetes.io/name=dragoman", "-o", "json")
        return [each["data"] for each in json.loads(found.stdout)["items"]]

    name = "a-release-with-a-name-as-long-as-helm-will-ever-allow"
    helm("install", name, values={})
    before = secrets()
    helm("upgrade", name, values=EVERYTHING)
    assert len(before) == 2
    assert secrets() == before, "what was generated must outlast an upgrade"
    assert len(kubectl("get", "deployments,scaledobjects", "-o", "name").stdout.split()) == 5


def test_pools_and_policies_render_as_asked():
    objects = render(EVERYTHING)
    large = objects["Deployment", "dragoman-pool-large"]["spec"]
    [container] = large["template"]["spec"]["containers"]
    assert "replicas" not in large, "the autoscaler owns it"
    assert container["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert container["image"].startswith("dragoman-worker-gpu:")
    assert "nvidia" not in str(objects["Deployment", "dragoman-pool-pack"])
    external = render(EXTERNAL | {"pools": {"firefox": None, "other": {"model": "a/b"}}})
    assert not {"Secret", "StatefulSet"} & {kind for kind, _ in external}
    assert ("Deployment", "dragoman-pool-firefox") not in external
    assert not external["NetworkPolicy", "dragoman-gateway"]["spec"]["ingress"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"auth": {"enabled": False}}, "allow_unauthenticated"),
        ({"tls": {"mutual": True}}, "tls.existingSecret"),
        ({"pools": {"a": {"replicas": 1}}}, "needs a model"),
        ({"pools": {"a": {"model": "b", "gpus": 1}}}, "gpus"),
        ({"poolDefaults": {"autoscaling": {"enabled": True}}}, "keda.prometheus"),
    ],
)
def test_values_that_cannot_work_are_refused(values, cause):
    assert cause in helm("template", "dragoman", values=values, check=False).stderr
