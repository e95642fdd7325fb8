"""Runs Bergamot, Firefox's own engine, under a Python that has it: FOLDER, with lines as input.

It writes JSON: the translations, and the seconds that loading and a first short call took.
"""

import importlib.util
import json
import sys
import tempfile
import time
from pathlib import Path

FIRST_CALL = "cachecol de lã vermelho"


def compiled_module():
    """Without the package around it, which asks the network for a list of models."""
    [package] = importlib.util.find_spec("bergamot").submodule_search_locations
    spec = importlib.util.spec_from_file_location("_bergamot", *Path(package).glob("_bergamot*.so"))
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def best_settings(folder):
    model, vocabulary, shortlist = (str(*folder.glob(x)) for x in ("model.*", "vocab.*", "lex.*"))
    return {
        "models": [model],
        "vocabs": [vocabulary, vocabulary],
        "shortlist": [shortlist, False],
        "beam-size": 1,
        "gemm-precision": "int8shiftAlphaAll",
        "skip-cost": True,
        "ssplit-mode": "sentence",
        "max-length-break": 128,
        "max-length-factor": 2.0,
        "mini-batch-words": 512,
        "workspace": 128,
        "quiet": True,
    }


def main():
    bergamot, seconds = compiled_module(), []
    service = bergamot.Service(bergamot.ServiceConfig(numWorkers=2, logLevel="off"))

    def translate(model, text):
        texts, options = bergamot.VectorString([text]), bergamot.ResponseOptions()
        return service.translate(model, texts, options)[0].target.text

    with tempfile.NamedTemporaryFile("w", suffix=".yml") as config:
        json.dump(best_settings(Path(sys.argv[1]).resolve()), config)
        config.flush()
        for _ in range(9):
            started = time.perf_counter()
            translate(model := service.modelFromConfigPath(config.name), FIRST_CALL)
            seconds.append(time.perf_counter() - started)
    lines = translate(model, sys.stdin.read()).splitlines()
    json.dump({"translations": lines, "first_call_seconds": seconds}, sys.stdout)


if __name__ == "__main__":
    main()
