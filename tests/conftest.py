import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

from dragoman.neural.loading.hub import locate
from dragoman.runtime.default_models import OFFLINE_MODEL
from support.cluster import Cluster
from support.redis_server import RedisServer

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure():
    for name in [name for name in os.environ if name.startswith("DRAGOMAN_")]:
        del os.environ[name]
    os.environ["DRAGOMAN_CACHE_DIR"] = str(ROOT / ".tools" / "test-cache")
    os.environ["DRAGOMAN_REGISTRY"] = str(ROOT / ".tools" / "no-registry")  # so t5-small is served
    os.environ["DRAGOMAN_CANARY_SECONDS"] = "0"  # the tests of it turn it on
    os.environ["XDG_DATA_HOME"] = str(ROOT / ".tools" / "test-data")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a test may skip only for want of hardware. Any tool or data should have been there."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if not re.search("no GPU|this CPU", reason):
            report.outcome, report.longrepr = "failed", f"In CI this may not skip. {reason}"
    return report


def pytest_make_parametrize_id(val, argname):
    """Parallel workers must agree on the tests' names, and gzip's bytes hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture(params=["local", "redis"])
def queue_url(request):
    return request.getfixturevalue("redis_server").url if request.param == "redis" else None


@pytest.fixture
async def cluster(queue_url):
    async with Cluster(queue_url) as cluster:
        yield cluster


@pytest.fixture
async def redis_cluster(redis_server):
    async with Cluster(redis_server.url) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the folder of a small seeded checkpoint of the named kind."""
    from support import tiny_checkpoints

    root = tmp_path_factory.mktemp("checkpoints")

    def folder(kind):
        if not (root / kind).exists():
            tiny_checkpoints.write(kind, root / kind)
        return root / kind

    return folder


@pytest.fixture(scope="session")
def t5_small():
    return locate(OFFLINE_MODEL)[1]


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data is not in ../shared/data")
    return folder
